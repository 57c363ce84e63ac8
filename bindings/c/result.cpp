#include "bindings/c/result.hpp"

#include <fmt/core.h>

#include <cstring>

#include "bindings/c/gpu.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/pages.hpp"

namespace eigenstream::library {

Result::Result(eigenstream_array* target, std::string name, Communicator& processes)
    : target_(target), name_(std::move(name)), processes_(processes) {
  if (!in_file() || processes.rank() != 0) return;
  // Eigenvectors are opened late, and hours of work should not end in a name that cannot be written.
  const std::filesystem::path path = target->path;
  if (path.extension() != ".npy") {
    throw usage_error(fmt::format("{} is to go to '{}'", name_, target->path), "give a name that ends in .npy");
  }
  const File trial(partial_path(path), File::Mode::create);
}

Result::~Result() {
  std::error_code already_renamed;
  if (in_file() && processes_.rank() == 0) std::filesystem::remove(partial_path(target_->path), already_renamed);
}

void Result::open(Communicator& ranks, const ArrayForm& form, std::optional<int> gpu) {
  if (!wanted()) return;
  const auto open_once = [&](NpySink::Start start) {
    const std::scoped_lock lock(mutex_);
    if (opened_) return;
    in_file() ? open_file(form, start) : open_memory(form, gpu);
    opened_ = true;
  };
  if (ranks.rank() == 0) open_once(NpySink::Start::fresh);
  ranks.barrier();
  open_once(NpySink::Start::attach);
}

void Result::open_file(const ArrayForm& form, NpySink::Start start) {
  ArrayForm stack = form;
  if (leading_) {
    stack.shape = *leading_;
    stack.shape.insert(stack.shape.end(), form.shape.begin() + 1, form.shape.end());
    if (stack.shape.empty()) stack.shape = {1};
  }
  std::unique_ptr<NpySink> file =
      form.order == Order::column_major
          ? std::make_unique<NpySink>(target_->path, form, start)
          : std::make_unique<batch::StackWriter>(target_->path, stack, form.shape.front(), start);
  if (processes_.size() > 1) file->share();
  sink_ = std::move(file);
}

void Result::allocate(const ArrayForm& form, std::optional<int> gpu) {
  written_ = {.type = type_code(form.element),
              .memory = gpu ? EIGENSTREAM_CUDA : EIGENSTREAM_HOST,
              .dimensions = narrow(form.shape.size())};
  Index entries = 1;
  for (int step = 0; step < written_.dimensions; ++step) {
    const int axis = form.order == Order::column_major ? step : written_.dimensions - 1 - step;
    written_.shape[axis] = form.shape[axis];
    written_.strides[axis] = entries;
    entries *= std::max<Index>(form.shape[axis], 1);
  }
  allocation_ = std::make_unique<std::shared_ptr<void>>();
  if (gpu) {
    *allocation_ = allocate_on_gpu(*gpu, entries * form.element.size);
  } else {
    const auto pages = std::make_shared<Pages>(entries * form.element.size);
    *allocation_ = {pages, pages->bytes().data()};
  }
  written_.data = allocation_->get();
}

void Result::open_memory(const ArrayForm& form, std::optional<int> gpu) {
  if (is_allocated()) {
    if (processes_.size() > 1) std::swap(gpu, later_gpu_);
    allocate(form, gpu);
  } else {
    const Strided given(*target_, name_);
    bool fits = given.element == form.element && given.dimensions == std::ssize(form.shape);
    written_ = *target_;
    for (int axis = 0; fits && axis < given.dimensions; ++axis) {
      fits = given.shape.at(axis) >= form.shape[axis];
      written_.shape[axis] = form.shape[axis];
    }
    if (!fits) {
      throw usage_error(
          fmt::format("{} is a {} array of shape {}, and the result is {} of shape {}", name_, given.element.name(),
                      batch::format_shape({given.shape.begin(), given.shape.begin() + given.dimensions}),
                      form.element.name(), batch::format_shape(form.shape)),
          "give one of that type and at least that size");
    }
  }
  Strided& memory = memory_.emplace(written_, name_);
  if (processes_.size() > 1) {
    if (memory.gpu || !memory.dense()) {
      throw usage_error(name_ + " is gathered from several ranks", "give contiguous host memory, or a file");
    }
    std::ranges::fill(dense_bytes(), std::byte{0});
  }
  if (memory.dimensions > 2) return;
  Strided matrix = memory;
  if (form.order == Order::row_major) {
    std::swap(matrix.shape[0], matrix.shape[1]);
    std::swap(matrix.strides[0], matrix.strides[1]);
  }
  sink_ = matrix_sink(matrix);
}

std::span<std::byte> Result::dense_bytes() const {
  return {memory().data, static_cast<std::size_t>(memory().entries() * memory().element.size)};
}

/// Every byte is zero on all ranks but the one that wrote it, so sums of words, exact in a double, copy any type.
void Result::gather(Communicator& ranks, bool speaks) {
  if (!wanted() || gathered_) return;
  if (in_file()) sink_->flush();
  ranks.barrier();
  const auto bytes = in_file() || processes_.size() == 1 ? std::span<std::byte>() : dense_bytes();
  for (const Range piece : split({0, std::ssize(bytes)}, 4 * mebibyte)) {
    std::vector<std::uint32_t> words(ceil_div(piece.size(), sizeof(std::uint32_t)));
    if (speaks) std::memcpy(words.data(), &bytes[piece.begin], piece.size());
    std::vector<double> sums(words.begin(), words.end());
    ranks.all_reduce(std::span(sums), Reduction::sum);
    std::ranges::transform(sums, words.begin(), [](double sum) { return static_cast<std::uint32_t>(sum); });
    if (speaks) std::memcpy(&bytes[piece.begin], words.data(), piece.size());
  }
  if (speaks) gathered_ = true;
  ranks.barrier();
}

std::unique_ptr<Source> Result::read_back(const ReadOptions& reading) const {
  return in_file() ? open_npy(partial_path(target_->path)) : open_matrix(&written_, name_, reading);
}

void Result::move_to_gpu(int gpu) {
  const auto bytes = dense_bytes();
  const Index size = std::ssize(bytes);
  auto there = allocate_on_gpu(gpu, size);
  if (size > 0) copy_runs(gpu, bytes.data(), size, static_cast<std::byte*>(there.get()), size, size, 1);
  written_.data = there.get();
  written_.memory = EIGENSTREAM_CUDA;
  *allocation_ = std::move(there);
}

void Result::hand_over() {
  if (!wanted() || in_file()) return;
  if (later_gpu_) move_to_gpu(*later_gpu_);
  eigenstream_free(target_);
  written_.allocation = allocation_.release();
  *target_ = written_;
}

extern "C" void eigenstream_free(eigenstream_array* array) {
  if (array == nullptr) return;
  delete static_cast<std::shared_ptr<void>*>(array->allocation);
  *array = {};
}

}  // namespace eigenstream::library
