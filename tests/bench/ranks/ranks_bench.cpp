// Times the direct method on the CPU beside ScaLAPACK and ELPA, on the same ranks and threads. Every solver starts and
// ends in the ranks' memory with its libraries warm, and eigenstream's time includes its result check.
#include <fmt/core.h>

#include <cstdio>

#include "mpi/placement.hpp"
#include "mpi/world.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/io/input/open.hpp"
#include "ooc/tiles/grid.hpp"
#include "ooc/tiles/transfer.hpp"
#include "solver/eig.hpp"
#include "solver/verify/verify.hpp"
#include "tests/bench/ranks/peers.hpp"
#include "tests/bench/solver_bench.hpp"

namespace eigenstream::bench {
namespace {

constexpr const char* usage = R"(usage: mpirun -n RANKS ranks_bench ORDER COUNT [PEER...]
Finds the lowest COUNT eigenpairs of gallery:goe:ORDER, and prints a line of JSON for each solver.
A PEER is a part of a name, such as pdsyevr, ELPA or 2-stage; without any, all of them run.
Example: mpirun -n 2 ranks_bench 8000 1600
)";

constexpr Index peer_block = 32;

BlockCyclicMatrix cyclic_layout(const Communicator& ranks, Index n) {
  const Grid grid = Grid::of(ranks.size(), ranks.rank());
  BlockCyclicMatrix layout{{n, peer_block, grid.rows}, {n, peer_block, grid.cols}, grid.row, grid.col};
  const Index rows = layout.rows.count(grid.row);
  layout.local = {nullptr, rows, layout.cols.count(grid.col), rows, ScalarType::float64};
  return layout;
}

void for_each_own_block(const BlockCyclicMatrix& layout, Index columns,
                        const std::function<void(CyclicAxis::Run rows, CyclicAxis::Run cols)>& work) {
  for (const auto& cols : layout.cols.runs(layout.grid_col, {0, columns})) {
    for (const auto& rows : layout.rows.runs(layout.grid_row, {0, layout.rows.size})) work(rows, cols);
  }
}

class Contest {
 public:
  Contest(Communicator& ranks, Index n, Index count)
      : ranks_(ranks),
        placement_(place_workers(ranks, {.device = DeviceKind::cpu})),
        context_(placement_.workers.front(), ranks, times_),
        matrix_(n, n),
        count_(count) {
    const auto source = open_source(fmt::format("gallery:goe:{}", n), {});
    for_each_part(matrix_.view(), [&](Index row, Index col, AnyView part) { source->read(row, col, part); });
  }

  void run_eigenstream() {
    Matrix<double> vectors(matrix_.rows(), count_);
    SolverResult result;
    const auto solve = [&](View<const double> matrix, Index count) {
      const MemorySource source(matrix);
      MemorySink sink(vectors.view().corner(matrix.rows, count));
      const OpenVectors open_vectors = [&](Index /*count*/) -> Sink& { return sink; };
      const EigOptions options{.subset = {Subset::Kind::smallest, count}, .method = Method::direct};
      result = solve_eig(context_, source, open_vectors, options,
                         plan_eig(source.info(), options, {placement_.smallest, ranks_.size()}));
      if (!result.check.passed) throw Error(ExitCode::check, "the result failed its check");
    };
    solve(trial(), std::min(count_, trial().rows));
    times_.seconds.clear();
    std::fill_n(vectors.data(), vectors.rows() * count_, 0.0);
    const double seconds = slowest([&] { solve(matrix_.view(), count_); });
    norm_ = result.norm;

    std::string stages;
    for (const auto& [name, time] : times_.seconds) {
      stages += fmt::format(R"({}"{}": {:.4g})", stages.empty() ? "" : ", ", name, time);
    }
    ranks_.sum(vectors.data(), vectors.rows() * count_);
    report("eigenstream", seconds, result.values, vectors,
           fmt::format(R"(, "ranks": {}, "threads": {}, "stages": {{{}}})", ranks_.size(), placement_.smallest.threads,
                       stages));
  }

  /// Tries each variant on all the vectors of a small matrix, which also warms it up, and times the fastest.
  void run_peer(const std::string& name, const std::vector<Peer>& variants) {
    std::map<double, const Peer*> tried;
    for (const Peer& variant : variants) {
      CyclicProblem small(ranks_, trial(), trial().rows);
      tried.emplace(slowest(variant(small)), &variant);
    }
    CyclicProblem problem(ranks_, matrix_.view(), count_);
    const double seconds = slowest((*tried.begin()->second)(problem));
    report(name, seconds, std::span(problem.values).first(count_), problem.gather_vectors());
  }

 private:
  View<const double> trial() const {
    const Index order = std::min(matrix_.rows(), warm_up_order);
    return matrix_.view().corner(order, order);
  }

  double slowest(const std::function<void()>& work) {
    ranks_.barrier();
    return ranks_.max(seconds_of(work));
  }

  void report(const std::string& name, double seconds, std::span<const double> values, const Matrix<double>& vectors,
              const std::string& more = {}) {
    const MemorySource source(matrix_.view());
    const MemorySource found(vectors.view());
    const CheckResult check =
        verify_eig(context_, {.matrix = source, .values = values, .vectors = &found, .norm = norm_});
    if (ranks_.rank() != 0) return;
    fmt::print(R"({{"name": "{}", "seconds": {:.4g}, "residual": {:.2e}, "orthogonality": {:.2e}{}}})"
               "\n",
               name, seconds, check.residual.value(), check.orthogonality.value(), more);
    if (std::fflush(stdout) != 0) throw machine_error("cannot write the results");
  }

  Communicator& ranks_;
  Placement placement_;
  StageTimes times_;
  Context context_;
  Matrix<double> matrix_;  ///< whole on every rank
  Index count_;
  double norm_ = 0;
};

std::vector<std::pair<std::string, std::vector<Peer>>> list_peers() {
  std::vector<std::pair<std::string, std::vector<Peer>>> peers;
#if EIGENSTREAM_HAS_ELPA
  const auto elpa = [](int kernel) -> Peer {
    return [kernel](CyclicProblem& problem) { return prepare_elpa(problem, kernel); };
  };
  peers = {{"ELPA 2-stage", {}}, {"ELPA 1-stage", {elpa(0)}}};
  for (const int kernel : elpa_kernels()) peers.front().second.push_back(elpa(kernel));
#endif
  peers.push_back({"ScaLAPACK pdsyevr", {prepare_pdsyevr}});
  peers.push_back({"ScaLAPACK pdsyevx", {prepare_pdsyevx}});
  peers.push_back({"ScaLAPACK pdsyevd", {prepare_pdsyevd}});
  return peers;
}

void run_contest(Communicator& ranks, const std::vector<std::string>& words) {
  const Index n = words.size() < 2 ? 0 : std::atoll(words[0].c_str());
  const Index count = words.size() < 2 ? 0 : std::atoll(words[1].c_str());
  if (count < 1 || count > n) throw usage_error(usage);
  if (n < peer_block * ranks.size()) throw usage_error(fmt::format("every rank needs {} columns", peer_block));

  auto peers = list_peers();
  const std::span wanted = std::span(words).subspan(2);
  const auto names = [](const std::string& word, const auto& peer) { return peer.first.find(word) != word.npos; };
  for (const std::string& word : wanted) {
    if (std::ranges::any_of(peers, std::bind_front(names, word))) continue;
    throw usage_error(fmt::format("this build has no peer named '{}'", word));
  }

  Contest contest(ranks, n, count);
  contest.run_eigenstream();
  for (const auto& peer : peers) {
    if (wanted.empty() || std::ranges::any_of(wanted, [&](const auto& word) { return names(word, peer); })) {
      contest.run_peer(peer.first, peer.second);
    }
  }
}

}  // namespace

CyclicProblem::CyclicProblem(Communicator& ranks, View<const double> whole, Index wanted)
    : processes(ranks),
      count(wanted),
      layout(cyclic_layout(ranks, whole.rows)),
      grid(ranks, layout.rows.processes, layout.cols.processes),
      matrix(layout.local.rows, layout.local.cols),
      vectors(matrix),
      values(whole.rows) {
  for_each_own_block(layout, whole.cols, [&](CyclicAxis::Run rows, CyclicAxis::Run cols) {
    convert(whole(rows.indices, cols.indices), matrix.view()(rows.local(), cols.local()));
  });
}

Matrix<double> CyclicProblem::gather_vectors() const {
  Matrix<double> whole(layout.rows.size, count);
  for_each_own_block(layout, count, [&](CyclicAxis::Run rows, CyclicAxis::Run cols) {
    convert(vectors.view()(rows.local(), cols.local()), whole.view()(rows.indices, cols.indices));
  });
  processes.sum(whole.data(), whole.rows() * count);
  return whole;
}

}  // namespace eigenstream::bench

int main(int argc, char** argv) try {
  using namespace eigenstream;
  World world;
  together(world.processes(), [&] { bench::run_contest(world.processes(), {argv + 1, argv + argc}); });
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return static_cast<int>(eigenstream::as_error(std::current_exception()).code());
}
