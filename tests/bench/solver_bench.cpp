// Times the eigensolver or the SVD stage by stage, beside the vendor's solvers in the same run.
#include "tests/bench/solver_bench.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>

#include "ooc/algebra/algebra.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream::bench {
namespace {

constexpr const char* usage = R"(usage: solver_bench [--json FILE] CASE...
FILE gets a line of figures for each case. A case is a comma-separated list of:
  n=ORDER          required; the matrix is gallery:goe, or gallery:gue if complex
  minij            gallery:minij instead          rows=M       the SVD of gallery:gaussian, M by n
  values           no vectors                     largest=K    only the K largest
  iterative=D      to a tolerance of 1e-D         auto         the automatic method; the default is direct
  single, complex  the scalar type                cpu          even if there is a GPU
  budget=MIB       the device budget              host=MIB     the host budget
  repeat=R         the median of R runs           generated    make the matrix as it is loaded, and not beforehand
  vendor           time cuSOLVER or LAPACK too    accuracy     check every result in full
  own_accuracy     check only eigenstream's result in full
  tile=, wide=, band=, block=, chunk=, leaf=, slab=, held=, ahead=   override an eigenproblem's plan
  unsplit          keep an eigenproblem's large single-precision products off the half-precision units
  product          time a product of order n instead, whose rate is the ceiling
  share=P          time instead what one of P workers does in the stages that these name:
    reduce, chase, back             dense_to_band; the narrowing and the chase; the back-transforms
    link=GB        per second, which the block sizes are chosen for; the plan says what the bytes add
    threads=T      of the worker, on the CPU
    ms=T           stop each stage after T milliseconds, and extrapolate
    tile=, held=, ahead=, convoy=, slab=   override the plan
Example: solver_bench n=32768,vendor n=50000,budget=4096 n=16384,rows=16384,vendor
)";

double median_seconds(Index repeat, const std::function<void(bool warm_up)>& work) {
  work(true);
  std::vector<double> runs(repeat);
  for (double& seconds : runs) seconds = seconds_of([&] { work(false); });
  std::ranges::sort(runs);
  return runs[repeat / 2];
}

void print_traffic(const Usage& used, const Usage& planned) {
  fmt::print("  device {}, host {} (planned {}), up {} ({}), down {} ({})\n", format_bytes(used.device_peak),
             format_bytes(used.host_peak), format_bytes(planned.host_peak), format_bytes(used.to_device),
             format_bytes(planned.to_device), format_bytes(used.from_device), format_bytes(planned.from_device));
  if (used.disk_written == 0) return;
  fmt::print("  disk read {} (planned {}), written {} ({})\n", format_bytes(used.disk_read),
             format_bytes(planned.disk_read), format_bytes(used.disk_written), format_bytes(planned.disk_written));
}

void run_product_case(Run& run, Case settings) {
  settings.take("product");
  const Setup setup(run, settings);
  settings.reject_the_rest();
  const Index n = setup.n;
  const auto context = setup.context(setup.whole);
  const Allocated<OneMatrix> operands(*context, n, 2 * n, setup.type);
  const AnyView a = operands.matrix.col_range({0, n});
  fill_random(*context, context->compute(), a, 1);
  const double seconds = median_seconds(setup.repeat, [&](bool /*warm_up*/) {
    gemm(context->compute(), Op::plain, Op::plain, 1, a, a, 0, operands.matrix.col_range({n, 2 * n}));
    context->compute().synchronize();
  });
  const double flops = (is_complex_type(setup.type) ? 8 : 2) * std::pow(static_cast<double>(n), 3);
  fmt::print("  {:.3f} TFLOP/s\n", flops / seconds * 1e-12);
  run.figures.push_back({"product", seconds, {{"product", seconds, flops}}});
}

nlohmann::ordered_json to_json(const Figures& figures) {
  nlohmann::ordered_json json{{"name", figures.name}, {"seconds", figures.seconds}};
  for (const auto& [name, seconds, flops] : figures.stages) {
    json["stages"][name] = seconds;
    json["flops"][name] = flops;
  }
  if (const auto& check = figures.accuracy) {
    json["residual"] = check->residual.value_or(0);
    if (const auto loss = check->orthogonality) json["orthogonality"] = *loss;
  }
  for (const auto& [name, count] : figures.counts) json[name] = count;
  return json;
}

int run_cases(std::span<const std::string> cases, const std::string& json_path) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  if (!json_path.empty()) file.open(json_path);
  Run run;
  std::string card;
  if (const auto gpus = list_gpus().gpus; !gpus.empty()) {
    card = fmt::format("{}; {}", gpus.front().name, cuda_versions());
    fmt::print("{}\n", card);
    run.card_bytes = free_gpu_bytes(0) - 2 * gibibyte;
  }
  int status = 0;
  for (const std::string& text : cases) {
    fmt::print("{}\n", text);
    run.figures.clear();
    try {
      const Case settings(text);
      (settings.has("product") ? run_product_case
       : settings.has("share") ? run_share_case
       : settings.has("rows")  ? run_svd_case
                               : run_eig_case)(run, settings);
      nlohmann::ordered_json line{{"case", text}, {"card", card}};
      for (const Figures& figures : run.figures) line["solvers"].push_back(to_json(figures));
      if (file.is_open()) file << line << '\n' << std::flush;
    } catch (const std::exception& error) {
      fmt::print("  failed: {}\n", error.what());
      status = 1;
    }
    if (std::fflush(stdout) != 0) return 1;
  }
  return status;
}

}  // namespace

Setup::Setup(Run& shared, Case& settings)
    : run(shared),
      n(settings.take("n")),
      repeat(settings.take("repeat", 1)),
      vendor(settings.take("vendor") != 0),
      accuracy(settings.take("accuracy") != 0),
      own_accuracy(settings.take("own_accuracy") != 0),
      vectors(settings.take("values") == 0),
      cuda(settings.take("cpu") == 0 && run.card_bytes > 0),
      type(make_scalar_type(settings.take("complex") != 0, settings.take("single") != 0)),
      method(settings.take("auto") != 0 ? Method::automatic : Method::direct),
      whole{.kind = cuda ? DeviceKind::cuda : DeviceKind::cpu,
            .device_bytes = cuda ? run.card_bytes : 16 * gibibyte,
            .host_bytes = 64 * gibibyte,
            .threads = omp_get_num_procs(),
            .scratch = std::filesystem::temp_directory_path()},
      budgeted(whole),
      pinner(make_device({.kind = whole.kind, .device_bytes = mebibyte})) {
  if (const Index budget = settings.take("budget")) budgeted.device_bytes = budget * mebibyte;
  if (const Index host = settings.take("host")) budgeted.host_bytes = host * mebibyte;
  if (const Index digits = settings.take("iterative")) {
    method = Method::iterative;
    limits.tolerance = std::pow(0.1, digits);
  }
}

std::unique_ptr<Context> Setup::context(const Resources& resources, Observer* observer) const {
  auto made = std::make_unique<Context>(resources, alone_, observer != nullptr ? *observer : silent_, &run.equipment);
  run.equipment.pool().shrink_to(0);
  return made;
}

std::unique_ptr<PinnedMatrix> Setup::matrix(Index rows, Index cols, const std::string& gallery) const {
  auto result = std::make_unique<PinnedMatrix>(*pinner, whole.threads, rows, std::max<Index>(cols, 1), type);
  if (gallery.empty()) return result;
  const auto source = open_source(fmt::format("gallery:{}:{}x{}", gallery, rows, cols), {});
  const auto strips = split({0, cols}, 16);
#pragma omp parallel for schedule(dynamic)
  for (const Range some : strips) source->read(0, some.begin, result->view().col_range(some));
  return result;
}

double Setup::time_solver(const SolverPlan& plan, const std::function<void(Context&)>& warm_up,
                          const std::function<SolverResult(Context&)>& solve, SolverResult& result) const {
  std::multimap<double, std::map<std::string, double>> runs;
  const bool capped = cuda && budgeted.device_bytes < whole.device_bytes;
  if (capped) run.equipment.release();
  const CardWatch card(capped);
  StageTimes times;
  const auto owned = context(budgeted, &times);
  warm_up(*owned);
  Usage used;
  for (Index turn = 0; turn < repeat; ++turn) {
    times.seconds.clear();
    const Usage before = owned->usage();
    const double total = seconds_of([&] { result = solve(*owned); });
    runs.emplace(total, times.seconds);
    used = owned->usage();
    for (const auto bytes : {&Usage::to_device, &Usage::from_device, &Usage::disk_read, &Usage::disk_written})
      used.*bytes -= before.*bytes;
  }
  const Index growth = card.growth();

  const auto& [total, stages] = *std::next(runs.begin(), repeat / 2);
  Figures& figures = run.figures.emplace_back("eigenstream", total);
  figures.accuracy = result.check;
  figures.counts = {{"device_peak", used.device_peak}, {"vendor", result.method == Method::vendor}};
  if (capped) figures.counts["card_growth"] = growth;
  if (result.iteration) figures.counts["passes"] = result.iteration->passes;
  const Blocking& b = plan.blocking;
  fmt::print("  tile {}, bands {} and {}, block {}, chunk {}, leaf {}, slab {} x {}, panel {}, basis {} of {}{}\n",
             b.tile, b.wide_band, b.band, b.block, b.chunk, b.leaf, b.slab, b.slab_copies, b.panel, b.basis, b.width,
             plan.streamed ? ", streamed" : "");
  for (const StageEstimate& stage : plan.stages) {
    const double seconds = stages.contains(stage.name) ? stages.at(stage.name) : 0;
    figures.stages.push_back({stage.name, seconds, result.iteration ? 0 : stage.flops});
    fmt::print(
        "  {:<20}{:10.5f} s (planned {:8.4f}){}\n", stage.name, seconds, stage.seconds,
        stage.flops > 0 && !result.iteration ? fmt::format("{:8.3f} TFLOP/s", stage.flops / seconds * 1e-12) : "");
  }
  fmt::print("  {:<20}{:10.5f} s (planned {:8.4f}), check {} ({:.1e}, {:.1e})\n", "eigenstream", total, plan.seconds(),
             result.check.passed ? "passed" : "FAILED", result.check.residual.value_or(0),
             result.check.orthogonality.value_or(0));
  if (result.iteration) fmt::print("  {} passes\n", result.iteration->passes);
  print_traffic(used, plan.usage);
  if (growth > 0) fmt::print("  the card's used memory grew by {} MiB\n", growth / mebibyte);
  if (!result.check.passed) throw Error(ExitCode::check, "the result failed its check");
  return total;
}

void Setup::time_peer(const char* name, double ours, const std::function<void(bool warm_up)>& solve) const {
  const double seconds = median_seconds(repeat, solve);
  run.figures.push_back({name, seconds});
  fmt::print("  {:<20}{:10.5f} s, so eigenstream is {:.2f} times as fast\n", name, seconds, seconds / ours);
}

void Setup::print_accuracy(const std::function<CheckResult(Context&)>& verify) const {
  if (!accuracy && !(own_accuracy && run.figures.size() == 1)) return;
  const CheckResult check = verify(*context(whole));
  run.figures.back().accuracy = check;
  fmt::print("    in full: residual {:.2e}, orthogonality {:.2e}, bound {:.2e}\n", check.residual.value_or(0),
             check.orthogonality.value_or(0), check.bound);
}

}  // namespace eigenstream::bench

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool json = words.size() > 2 && words[0] == "--json";
  const auto cases = std::span(words).subspan(json ? 2 : 0);
  try {
    if (!cases.empty() && !cases[0].starts_with('-')) return eigenstream::bench::run_cases(cases, json ? words[1] : "");
    fmt::print(stderr, "{}", eigenstream::bench::usage);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
  return 2;
}
