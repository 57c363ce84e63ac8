// The ScaLAPACK method: the same input checks, result check and writing around p?syevd or p?heevd in host memory.
#include "mpi/scalapack.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/io/random.hpp"
#include "ooc/tiles/transfer.hpp"
#include "solver/form/cost.hpp"
#include "solver/form/form_tiles.hpp"
#include "solver/load/hermitian_reader.hpp"
#include "solver/methods/methods.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/methods/vendor.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

constexpr Index widest_slab = 256;

/// Calls work(rows, cols, block) for this rank's blocks of the given columns.
template <class T>
void for_each_block(const BlockCyclicMatrix& layout, View<T> local, Range columns,
                    const std::function<void(Range rows, Range cols, View<T> block)>& work) {
  if (!layout.in_grid()) return;
  const auto row_runs = layout.rows.runs(layout.grid_row, {0, layout.rows.size});
  for (const auto& cols : layout.cols.runs(layout.grid_col, columns)) {
    for (const auto& rows : row_runs) work(rows.indices, cols.indices, local(rows.local(), cols.local()));
  }
}

/// Scales the entries on and below the diagonal, and adds what they and their mirror images give to A·X.
template <Scalar T>
void scale_and_probe(Range rows, Range cols, View<T> block, Fingerprint& fingerprint) {
  const auto scale = static_cast<Real<T>>(fingerprint.invariants.scale);
  const View<T> probes = fingerprint.probes.right.view().as<T>();
  for (Index j = cols.begin; j < cols.end; ++j) {
    const Range lower = intersect(rows, {j, rows.end});
    const auto a = [&](Index i) -> T& { return block(i - rows.begin, j - cols.begin); };
    for (Index i = lower.begin; i < lower.end; ++i) a(i) = a(i) * scale;
    for (Index p = 0; p < probes.cols / 2; ++p) {
      T mirrored{0};
      for (Index i = lower.begin; i < lower.end; ++i) {
        probes(i, probe_count + p) += a(i) * probes(j, p);
        if (i > j) mirrored += conj(a(i)) * probes(i, p);
      }
      probes(j, probe_count + p) += mirrored;
    }
  }
}

template <Scalar T>
Fingerprint load_blocks(const SolverJob& job, const BlockCyclicMatrix& layout, View<T> local) {
  const Index n = layout.rows.size;
  HermitianReader reader(job.input, job.triangle, scalar_type<T>);
  for_each_block<T>(layout, local, {0, n}, [&](Range rows, Range cols, View<T> block) {
    for_each_part(block, [&](Index i, Index j, AnyView part) {
      if (rows.begin + i + part.rows > cols.begin + j) reader.read(rows.begin + i, cols.begin + j, part);
    });
  });

  Fingerprint fingerprint{reader.finish(job.context.workers())};
  AnyMatrix& probes = fingerprint.probes.right;
  const bool formed = as_formed(job.input) != nullptr;
  if ((job.problem.vectors > 0 || formed) && job.verify != Verify::none) {
    probes = AnyMatrix(n, 2 * probe_count, scalar_type<T>);
    fill_gaussian(probes.view().col_range(probe_block(0)), 0, 0, probe_seed(Side::symmetric));
  }
  for_each_block<T>(layout, local, {0, n},
                    [&](Range rows, Range cols, View<T> block) { scale_and_probe(rows, cols, block, fingerprint); });
  if (!probes.empty()) job.context.workers().sum(&probes.view().as<T>()(0, probe_count), n * probe_count);
  if (!probes.empty() && formed) take_probes_from_data(job.context, job.input, fingerprint);
  return fingerprint;
}

/// In each round every rank gathers a slab of whole vectors.
template <Scalar T>
void write_vectors(const SolverJob& job, const BlockCyclicMatrix& layout, View<T> local, SlabWriter& writer,
                   Range wanted) {
  Context& context = job.context;
  Communicator& workers = context.workers();
  const Index n = layout.rows.size;
  const Index width = job.blocking().slab;
  const Allocated<OneMatrix> buffers(context, n, width, scalar_type<T>);
  for (const Range round : split(wanted, width * workers.size())) {
    const auto slab_of = [&](int rank) { return intersect(round, Range{0, width} + (round.begin + rank * width)); };
    const Range mine = slab_of(workers.rank());
    const AnyView slab = buffers.matrix.col_range({0, mine.size()});
    for (int rank = 0; rank < workers.size() && !slab_of(rank).empty(); ++rank) {
      const Range columns = slab_of(rank);
      Matrix<T> whole(n, columns.size());
      for_each_block<T>(layout, local, columns, [&](Range rows, Range cols, View<T> block) {
        convert(block, whole.view()(rows, cols - columns.begin));
      });
      workers.sum(whole.data(), n * columns.size());
      if (rank == workers.rank()) context.put(whole.view(), slab);
    }
    wait_for(writer.write({slab}, mine.begin, static_cast<double>(round.size()) / static_cast<double>(wanted.size())));
  }
}

Index device_bytes(const ProblemSize& problem, Index slab) {
  const Index forming = least_forming_bytes(problem, 1);
  if (problem.vectors == 0) return forming;
  return std::max(forming, measure<WriterBuffers>(problem, Blocking{.slab = slab}) +
                               measure<OneMatrix>(problem.n, slab, problem.type));
}

template <Scalar T>
SolverResult solve_in_ranks(const SolverJob& job) {
  Context& context = job.context;
  Communicator& workers = context.workers();
  const ScalapackPlan plan = plan_scalapack(job.problem.n, scalar_type<T>, workers.size());
  const BlockCyclicMatrix layout = plan.layout(workers.rank(), scalar_type<T>);
  context.count_host_bytes(plan.bytes);
  Matrix<T> matrix(layout.local.rows, layout.local.cols);
  Matrix<T> vectors(layout.local.rows, layout.local.cols);

  const auto fingerprint = context.stage(stage::load, [&] { return load_blocks<T>(job, layout, matrix.view()); });
  const auto values = context.stage(stage::scalapack,
                                    [&] { return solve_with_scalapack(workers, plan, matrix.view(), vectors.view()); });
  matrix = {};

  const std::vector<double> spectrum(values.begin(), values.end());
  SolverResult result = select_values(spectrum, fingerprint.invariants, job.problem, job.subset, job.verify);
  if (!job.accepts(result) || job.problem.vectors == 0) return result;
  SlabWriter writer(context,
                    {job.problem, fingerprint, spectrum, result.indices, job.open_outputs(result.indices.size())},
                    job.blocking());
  write_vectors(job, layout, vectors.view(), writer, result.indices);
  writer.finish(result);
  return result;
}

}  // namespace

SolverPlan plan_scalapack_method(const ProblemSize& problem, const Machine& machine) {
  const Resources& worker = machine.worker;
  if (worker.kind != DeviceKind::cpu) {
    throw usage_error("--method scalapack runs on the CPU", "use --device cpu, or --method direct");
  }
  const Index arrays = plan_scalapack(problem.n, problem.type, problem.workers).bytes;
  const auto fits_host = [&](Index budget) {
    return arrays + staging_bytes({.device_bytes = worker.device_bytes, .host_bytes = budget}) <= budget;
  };
  if (!fits_host(worker.host_bytes)) {
    Index enough = round_up(arrays, mebibyte);
    while (!fits_host(enough)) enough += mebibyte;
    throw usage_error(
        fmt::format("the host budget of {} is too small for --method scalapack on a {} matrix of order {}",
                    format_bytes(worker.host_bytes), name_of(problem.type), problem.n),
        fmt::format("the smallest that works is --host-memory {}, or use more ranks or --method direct",
                    format_size_option(enough)));
  }

  // The gathered slab takes the place of the rank's part of the matrix.
  const Index widest = std::min({widest_slab, problem.vectors, problem.n});
  Index slab = std::max<Index>(1, std::min(widest, ceil_div(problem.n, problem.workers)));
  while (slab > 1 && device_bytes(problem, slab) > arena_bytes(worker)) slab /= 2;
  if (device_bytes(problem, slab) > arena_bytes(worker)) {
    throw usage_error(
        fmt::format("the device budget of {} is too small to check a vector", format_bytes(worker.device_bytes)),
        "the smallest that works is --device-memory " + format_size_option(device_bytes(problem, 1)));
  }

  // It is the vendor's algorithm spread over the ranks, and always makes all the vectors.
  SolverPlan plan = estimate_vendor({problem.n, problem.type, problem.n}, {.tile = problem.n}, machine);
  for (StageEstimate& estimate : plan.stages) {
    if (estimate.name == stage::vendor) estimate.name = stage::scalapack;
    if (estimate.name != stage::check_and_write || !machine.writes_files) estimate.seconds /= problem.workers;
  }
  if (problem.vectors == 0) plan.stages.pop_back();
  const Index moved = problem.n * problem.vectors * size_of(problem.type);
  plan.method = Method::scalapack;
  plan.blocking = {.slab = slab};
  plan.vector_count = problem.vectors;
  plan.usage = {device_bytes(problem, slab), arrays + plan.usage.host_peak, moved, moved};
  return plan;
}

SolverResult solve_scalapack(const SolverJob& job) {
  return dispatch(job.problem.type, [&]<Scalar T>() { return solve_in_ranks<T>(job); });
}

}  // namespace eigenstream
