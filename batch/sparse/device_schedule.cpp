#include "batch/sparse/device_schedule.hpp"

#include <omp.h>

#include "batch/sparse/replay.hpp"
#include "ooc/algebra/accuracy.hpp"
#include "ooc/device/launch.hpp"
#include "ooc/tiles/put_items.hpp"

namespace eigenstream::sparse {
namespace {

struct ThreadTeam {
  static int first() { return 0; }
  static int size() { return 1; }
  static void sync() {}
  static double max(double value) { return value; }

  template <class Apply>
  static void run(Levels levels, const Apply& apply) {
    for (const Term& term : std::span(levels.terms, levels.starts[levels.count])) apply(term);
  }
};

template <Scalar T, Scalar F>
void replay_as(Queue& queue, const ScheduleView& schedule, const DeviceSystems& batch) {
  // Beyond this, KLU's pivots are worth a try.
  const double acceptable = accuracy_bound(schedule.order, scalar_type<T>) / 8;
  const Systems<T, F> systems{schedule,
                              batch.rhs.rows / schedule.order,
                              batch.values.as<T>(),
                              batch.rhs.as<T>(),
                              batch.x.as<T>(),
                              batch.errors,
                              acceptable,
                              batch.single_values || std::same_as<Real<F>, float>,
                              batch.work.as<F>()};
  if (run_if_cuda(queue, [&](auto& gpu) { replay_on_gpu(gpu, systems); })) return;
  queue.run_on_host([systems] {
#pragma omp parallel for schedule(dynamic) num_threads(static_cast<int>(systems.work.cols))
    for (Index system = 0; system < systems.values.cols; ++system) {
      solve_system(ThreadTeam{}, &systems.work(0, omp_get_thread_num()), systems, system);
    }
  });
}

}  // namespace

DeviceSchedule::DeviceSchedule(Layout& layout, const Schedule& schedule) : view_(schedule.view()) {
  const auto move = [&]<class Item>(const Item*& pointer, const std::vector<Item>& items) {
    const auto bytes = std::as_bytes(std::span(items));
    const auto memory = layout.take_bytes(std::ssize(bytes));
    pointer = reinterpret_cast<const Item*>(memory.data());
    copies_.emplace_back(bytes, memory);
  };
  move(view_.rows, schedule.rows);
  move(view_.contributions, schedule.contributions);
  move(view_.factor.terms, schedule.factor.terms);
  move(view_.factor.starts, schedule.factor.starts);
  move(view_.solve.terms, schedule.solve.terms);
  move(view_.solve.starts, schedule.solve.starts);
}

void DeviceSchedule::upload(Context& context) const {
  for (const auto& [from, to] : copies_) put_bytes(context, from, to);
}

void DeviceSchedule::replay(Queue& queue, const DeviceSystems& systems) const {
  dispatch(systems.x.type, [&]<Scalar T>() {
    using Single = std::conditional_t<is_complex<T>, Complex64, float>;
    (is_single(systems.work.type) ? replay_as<T, Single> : replay_as<T, T>)(queue, view_, systems);
  });
}

}  // namespace eigenstream::sparse
