// How fast each format loads, beside a plain read of the same file, and how much memory that takes.
// Usage: formats_bench DIR N [TILE [BUDGET_MIB [WORD]]]. It writes an N × N matrix into DIR, in one format at a time:
// each whose title has WORD.
#include <fcntl.h>
#include <fmt/core.h>
#include <omp.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <fstream>
#include <functional>

#include "ooc/core/error.hpp"
#include "ooc/core/pages.hpp"
#include "ooc/io/export/write.hpp"
#include "ooc/io/file.hpp"
#include "ooc/io/input/open.hpp"
#include "solver/load/hermitian_reader.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

struct Setup {
  fs::path folder;
  Index n;
  Index tile;
  Index budget;
  std::string word;
};

/// From the page cache a load is bound by the processor, and its processor time counts. From the disk it is the time
/// on the clock.
double seconds_of(bool cold, const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t ticks = std::clock();
  work();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return cold ? elapsed.count() : static_cast<double>(std::clock() - ticks) / CLOCKS_PER_SEC;
}

void drop_from_cache(const fs::path& path) {
  if (posix_fadvise(File(path, File::Mode::read).descriptor(), 0, 0, POSIX_FADV_DONTNEED) != 0) {
    throw machine_error("cannot drop " + path.string() + " from the page cache");
  }
}

void read_plainly(const fs::path& path, std::span<std::byte> buffer) {
  const File file(path, File::Mode::read);
  for (const Range piece : split({0, file.size()}, std::ssize(buffer)))
    file.read(piece.begin, buffer.first(piece.size()));
}

/// Counts the time that the format takes, as opposed to the solver's checks of the entries.
class TimedSource final : public Source {
 public:
  TimedSource(bool cold, const std::function<std::unique_ptr<Source>()>& open) : cold_(cold) {
    seconds = seconds_of(cold_, [&] { source_ = open(); });
  }
  const MatrixInfo& info() const override { return source_->info(); }
  void read(Index row, Index col, AnyView block) const override {
    seconds += seconds_of(cold_, [&] { source_->read(row, col, block); });
  }
  void read_adjoint(Index row, Index col, AnyView block) const override {
    seconds += seconds_of(cold_, [&] { source_->read_adjoint(row, col, block); });
  }
  Grain grain(Range rows, Range cols) const override {
    Grain found{};
    seconds += seconds_of(cold_, [&] { found = source_->grain(rows, cols); });
    return found;
  }

  mutable double seconds = 0;

 private:
  bool cold_;
  std::unique_ptr<Source> source_;
};

/// With the solver's own reader, tile by tile down the lower triangle. Returns the format's part of the time.
double load(const fs::path& path, const Hints& hints, const Setup& setup, std::span<std::byte> buffer, bool cold) {
  const TimedSource source(cold, [&] { return open_source(path, {1, setup.budget, setup.folder, hints}); });
  const ScalarType type = source.info().type;
  HermitianReader reader(source, Triangle::both, type);
  for (const Range cols : split({0, setup.n}, setup.tile)) {
    for (const Range rows : split({cols.begin, setup.n}, setup.tile)) {
      reader.read_piece(rows.begin, cols.begin, {buffer.data(), rows.size(), cols.size(), rows.size(), type});
    }
  }
  SelfCommunicator self;
  reader.finish(self);
  return source.seconds;
}

/// A process of its own gives each step a peak of memory of its own.
void in_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    work();
    std::exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0) throw machine_error("a measurement failed");
}

void measure(const char* title, const fs::path& path, const Hints& hints, const Setup& setup) {
  in_child([&] {
    const double megabytes = static_cast<double>(fs::file_size(path)) / 1e6;
    fmt::print("{:<24}{:>8.0f}", title, megabytes);
    const Pages slot(setup.tile * setup.tile * 8);
    slot.touch(1);
    for (const bool cold : {true, false}) {
      double plain = HUGE_VAL;
      double reading = HUGE_VAL;
      double checked = HUGE_VAL;
      const auto keep_best = [&](double& best, const std::function<void()>& work) {
        if (cold) drop_from_cache(path);
        best = std::min(best, seconds_of(cold, work));
      };
      for (int repeat = 0; repeat < (cold ? 2 : 3); ++repeat) {
        keep_best(plain, [&] { read_plainly(path, slot.bytes()); });
        keep_best(checked, [&] { reading = std::min(reading, load(path, hints, setup, slot.bytes(), cold)); });
      }
      fmt::print("{:>9.0f}", megabytes / plain);
      for (const double seconds : {reading, checked})
        fmt::print("{:>7.0f}{:>5.0f}%", megabytes / seconds, 100 * plain / seconds);
    }
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    fmt::print("{:>10}\n", usage.ru_maxrss / kibibyte);
  });
}

void write_coordinates(const fs::path& path, Index n) {
  const auto source = open_source(fmt::format("gallery:goe:{}", n), {});
  std::ofstream file(path);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file << fmt::format("%%MatrixMarket matrix coordinate real symmetric\n{0} {0} {1}\n", n, n * (n + 1) / 2);
  Matrix<double> column(n, 1);
  for (Index j = 0; j < n; ++j) {
    source->read(0, j, column.view());
    for (Index i = j; i < n; ++i) file << fmt::format("{} {} {}\n", i + 1, j + 1, column(i, 0));
  }
  file.close();
  File(path, File::Mode::update).sync();
}

void run(const Setup& setup) {
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  omp_set_num_threads(1);
  fmt::print("n = {}, tiles of {}, a budget of {}, one thread; rates in MB/s\n", setup.n, setup.tile,
             format_bytes(setup.budget));
  fmt::print("{:32}{:>35}{:>35}\n", "", "disk, by the clock", "page cache, by processor time");
  fmt::print("{0:<24}{1:>8}{2:>9}{3:>13}{4:>13}{2:>9}{3:>13}{4:>13}{5:>10}\n", "format", "MB", "plain", "read",
             "with checks", "peak MiB");

  const auto bench = [&](const char* title, const char* name, ScalarType type, const Hints& hints = {}) {
    if (std::string_view(title).find(setup.word) == std::string_view::npos) return;
    const fs::path path = setup.folder / name;
    const Format format = format_for_name(path).value_or(Format::mtx);
    const std::string matrix = fmt::format("gallery:goe:{}", setup.n);
    in_child([&] {
      if (!path.has_extension()) return write_coordinates(path, setup.n);
      write_matrix(*open_source(matrix, {}), path, format, {.type = type});
    });
    measure(title, path, hints, setup);
    for (const fs::path& file : files_written(path, format, {})) fs::remove(file);
  };
  using enum ScalarType;
  const Hints described{.shape = {setup.n, setup.n}, .element = Element::of(float64)};
  bench("npy, by columns", "bench.npy", float64);
  bench("raw, by rows", "bench.raw", float64, described);
  bench("Fortran, by columns", "bench.unf", float64, described);
  bench("HDF5, by rows", "bench.h5", float64);
  bench("MAT, by columns", "bench.mat", float64);
  bench("GCTA", "bench.grm.bin", float32);
  bench("PLINK triangle", "bench.rel.bin", float64);
  bench("CSV, 17 digits", "bench.csv", float64);
  bench("CSV, 8 digits", "bench.csv", float32);
  bench("Matrix Market array", "bench.mtx", float64);
  bench("Matrix Market coordinate", "bench", float64);
}

}  // namespace
}  // namespace eigenstream

int main(int count, char** words) {
  using namespace eigenstream;
  try {
    if (count < 3) throw usage_error("usage: formats_bench DIR N [TILE [BUDGET_MIB [WORD]]]");
    run({words[1], std::stoll(words[2]), count > 3 ? std::stoll(words[3]) : 2048,
         (count > 4 ? std::stoll(words[4]) : 64) * mebibyte, count > 5 ? words[5] : ""});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
