// The C interface to a fixed matrix on a device. It has an engine of its own, which no other job's failure can take.
#include "batch/multiply/multiplier.hpp"
#include "bindings/c/settings.hpp"
#include "bindings/c/stacks.hpp"
#include "bindings/c/thread.hpp"

namespace eigenstream::library {

class KeptMultiplier {
 public:
  KeptMultiplier(ResourceRequest request, const eigenstream_array* fixed, const JobOptions& given) {
    const CallersThread callers;
    const auto matrix = open_matrix(fixed, "fixed", {.scratch = request.scratch});
    const MatrixInfo& info = matrix->info();
    const batch::Options chosen = batch_options(given, info.type, false);
    const batch::MultiplierOptions options{chosen.type, Order::row_major, chosen.verify};
    const Index bytes = info.rows * info.cols * size_of(*options.type);
    const auto holder = fixed->path == nullptr ? Strided(*fixed, "fixed").gpu : std::nullopt;
    if (holder) request = confined_to(*holder, request, bytes);
    Placement placement = place_workers(self_, request);
    placement.workers.resize(1);
    venue_.equip(self_, placement, adaptable(static_cast<double>(bytes), bytes), {seconds_to_wait_for_room});
    resources_ = placement.workers.front();
    multiplier_.emplace(engine_.emplace(resources_, self_, silent_, venue_.equipment(0)), *matrix, options);
  }

  ~KeptMultiplier() {
    const CallersThread callers;
    adopt_thread_to_release(resources_);
    multiplier_.reset();
    engine_.reset();
    venue_.free_equipment();
  }
  KeptMultiplier(const KeptMultiplier&) = delete;
  KeptMultiplier& operator=(const KeptMultiplier&) = delete;

  void multiply(const eigenstream_array& frames, eigenstream_array& target) {
    const std::scoped_lock lock(mutex_);
    const CallersThread callers;
    if (frames.path != nullptr || target.path != nullptr || frames.dimensions != 3) {
      throw usage_error("frames and products are stacks (count, rows, columns) in memory");
    }
    const Strided given(frames, "frames");
    const Index count = given.shape[0];
    const Index cols = given.shape[2];
    Result products(&target, "products", self_);
    products.open(self_, {Element::of(multiplier_->type()), Order::row_major, {count, multiplier_->rows(), cols}},
                  given.gpu);
    for (const auto gpu : {given.gpu, products.memory().gpu}) {
      if (gpu && (resources_.kind != DeviceKind::cuda || gpu != resources_.gpu)) {
        throw usage_error("an array is on another device than the multiplier", "make the multiplier on its GPU");
      }
    }
    adopt_thread(resources_);
    multiplier_->multiply(stack_view(given, "frames"), stack_view(products.memory(), "products"));
    products.hand_over();
  }

 private:
  std::mutex mutex_;
  SelfCommunicator self_;
  Observer silent_;
  Resources resources_;
  Venue venue_;
  std::optional<Context> engine_;
  std::optional<batch::Multiplier> multiplier_;
};

}  // namespace eigenstream::library

struct eigenstream_multiplier : eigenstream::library::KeptMultiplier {
  using KeptMultiplier::KeptMultiplier;
};

namespace eigenstream::library {
extern "C" {

int eigenstream_multiplier_create(eigenstream_context* context, const eigenstream_array* fixed, const char* options,
                                  eigenstream_multiplier** multiplier) {
  return status_of([&] {
    required(multiplier, "multiplier") = nullptr;
    *multiplier = new eigenstream_multiplier(context != nullptr ? context->request() : default_request(), fixed,
                                             {options, "precision|verify"});
  });
}

int eigenstream_multiply(eigenstream_multiplier* multiplier, const eigenstream_array* frames,
                         eigenstream_array* products) {
  return status_of(
      [&] { required(multiplier, "multiplier").multiply(required(frames, "frames"), required(products, "products")); });
}

void eigenstream_multiplier_destroy(eigenstream_multiplier* multiplier) { delete multiplier; }

}  // extern "C"
}  // namespace eigenstream::library
