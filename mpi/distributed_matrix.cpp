// An owner's part of a block is one window of its local array, so a block costs one message to each owner.
#include "mpi/distributed_matrix.hpp"

#include <fmt/core.h>

#include <cstring>
#include <deque>

#include "mpi/exchange.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

/// What one thread has under way, in columns of at most so many rows.
constexpr Index round_bytes = 4 * mebibyte;
constexpr Index round_rows = 16'384;

/// Opens each message. Entries follow it in a question that writes, and in the answer to one that reads.
struct Window {
  Index matrix = 0;
  Range rows;  ///< of the owner's local array
  Range cols;

  static Window of(const Message& message) {
    Window window;
    std::memcpy(&window, message.data(), sizeof window);
    return window;
  }

  Message message(Index entry_bytes) const {
    Message bytes(sizeof(Window) + (rows.size() * cols.size() * entry_bytes));
    std::memcpy(bytes.data(), this, sizeof(Window));
    return bytes;
  }

  template <class Byte>
  ErasedView<Byte> entries(Byte* message, ScalarType type) const {
    return {message + sizeof(Window), rows.size(), cols.size(), rows.size(), type};
  }
};

Message serve(std::span<const BlockCyclicMatrix> matrices, const Message& question) {
  const Window window = Window::of(question);
  const AnyView local = matrices[window.matrix].local(window.rows, window.cols);
  if (question.size() > sizeof(Window)) {
    convert(window.entries(question.data(), local.type), local);
    return {};
  }
  Message answer = window.message(size_of(local.type));
  convert(local, window.entries(answer.data(), local.type));
  return answer;
}

/// What all ranks know of a matrix.
struct Directory {
  CyclicAxis rows;
  CyclicAxis cols;
  ScalarType type = ScalarType::float64;
  std::vector<int> owners;  ///< the rank at each place of the grid, row by row
};

Directory gather_directory(Communicator& processes, const BlockCyclicMatrix& mine) {
  if (mine.in_grid() && !mine.local.empty() && mine.local.data == nullptr) {
    throw usage_error(fmt::format("rank {} gives a null pointer for its part of a matrix", processes.rank()));
  }
  const auto all = all_gather(processes, std::vector{mine});
  Directory directory;
  for (int rank = 0; rank < processes.size(); ++rank) {
    const BlockCyclicMatrix& part = all[rank][0];
    if (!part.in_grid()) continue;
    if (directory.owners.empty()) {
      directory = {part.rows, part.cols, part.local.type, std::vector(part.rows.processes * part.cols.processes, -1)};
    }
    if (part.rows != directory.rows || part.cols != directory.cols || part.local.type != directory.type) {
      throw usage_error(fmt::format("rank {} describes a matrix differently from the ranks before it", rank),
                        "give all ranks the same sizes, block sizes and first process");
    }
    int& owner = directory.owners[(part.grid_row * part.cols.processes) + part.grid_col];
    if (owner >= 0) throw usage_error(fmt::format("ranks {} and {} have the same place in a grid", owner, rank));
    owner = rank;
  }
  if (directory.owners.empty() || std::ranges::count(directory.owners, -1) > 0) {
    throw usage_error("the communicator lacks some of the processes of a matrix's grid",
                      "pass one that holds them all");
  }
  return directory;
}

class RemoteMatrix final : public DistributedMatrix {
 public:
  RemoteMatrix(Index index, Directory directory, Ask ask)
      : index_(index),
        directory_(std::move(directory)),
        ask_(std::move(ask)),
        info_{"the distributed matrix", "block-cyclic", directory_.rows.size, directory_.cols.size, directory_.type} {}

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView block) const override {
    transfer(
        {row, row + block.rows}, {col, col + block.cols}, [](const Part& part) { return part.window.message(0); },
        [&](const Part& part, Message& answer) {
          for_each_run(part, answer,
                       [&](Range rows, Range cols, AnyView run) { convert(run, block(rows - row, cols - col)); });
        });
  }

  void write(Index row, Index col, AnyConstView block) override {
    const auto pack = [&](const Part& part) {
      Message question = part.window.message(size_of(directory_.type));
      for_each_run(part, question,
                   [&](Range rows, Range cols, AnyView run) { convert(block(rows - row, cols - col), run); });
      return question;
    };
    transfer({row, row + block.rows}, {col, col + block.cols}, pack, [](const Part& /*part*/, Message& /*answer*/) {});
  }

 private:
  /// One owner's entries among some rows and columns of the whole.
  struct Part {
    Index grid_row = 0;
    Index grid_col = 0;
    Range rows;
    Range cols;
    Window window;
  };

  void for_each_run(const Part& part, Message& message, const std::function<void(Range, Range, AnyView)>& visit) const {
    const AnyView entries = part.window.entries(message.data(), directory_.type);
    const auto row_runs = directory_.rows.runs(part.grid_row, part.rows);
    for (const auto& cols : directory_.cols.runs(part.grid_col, part.cols)) {
      for (const auto& rows : row_runs) {
        visit(rows.indices, cols.indices,
              entries(rows.local() - part.window.rows.begin, cols.local() - part.window.cols.begin));
      }
    }
  }

  void transfer(Range all_rows, Range all_cols, const std::function<Message(const Part&)>& question,
                const std::function<void(const Part&, Message&)>& take_answer) const {
    if (all_rows.begin < 0 || all_cols.begin < 0 || all_rows.end > info_.rows || all_cols.end > info_.cols) {
      throw usage_error(fmt::format("a distributed matrix of {} x {} is too small for a block that ends at ({}, {})",
                                    info_.rows, info_.cols, all_rows.end, all_cols.end));
    }
    for (const Range rows : split(all_rows, round_rows)) {
      for (const Range cols : split(all_cols, round_bytes / (rows.size() * size_of(directory_.type)))) {
        std::vector<std::pair<Part, std::future<Message>>> pending;
        for (Index place = 0; place < std::ssize(directory_.owners); ++place) {
          const Index i = place / directory_.cols.processes;
          const Index j = place % directory_.cols.processes;
          const Part part{i, j, rows, cols, {index_, directory_.rows.local(i, rows), directory_.cols.local(j, cols)}};
          if (part.window.rows.empty() || part.window.cols.empty()) continue;
          pending.emplace_back(part, ask_(directory_.owners[place], question(part)));
        }
        for (auto& [part, future] : pending) {
          Message answer = future.get();
          take_answer(part, answer);
        }
      }
    }
  }

  Index index_;
  Directory directory_;
  Ask ask_;
  MatrixInfo info_;
};

}  // namespace

void with_distributed_matrices(Communicator& processes, std::span<const BlockCyclicMatrix> matrices,
                               const DistributedWork& work, bool works) {
  std::vector<Directory> directories;
  together(processes, [&] {
    for (const auto& matrix : matrices) directories.push_back(gather_directory(processes, matrix));
  });
  const auto answer = [&](const Message& question) { return serve(matrices, question); };
  exchange_while(processes, works, answer, [&](Communicator& team, const Ask& ask_another) {
    const Ask ask = [&](int rank, Message question) {
      if (rank != processes.rank()) return ask_another(rank, std::move(question));
      return std::async(std::launch::deferred, answer, std::move(question));
    };
    std::deque<RemoteMatrix> remote;
    std::vector<DistributedMatrix*> handles;
    for (const Directory& directory : directories) {
      handles.push_back(&remote.emplace_back(std::ssize(handles), directory, ask));
    }
    work(team, handles);
  });
}

}  // namespace eigenstream
