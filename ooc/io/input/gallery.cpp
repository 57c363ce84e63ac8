#include "ooc/io/input/gallery.hpp"

#include <fmt/core.h>

#include <array>
#include <numbers>

#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/random.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {
namespace {

/// The block from (row, col) on of the matrix of order n.
struct Request {
  AnyView block;
  Index row;
  Index col;
  Index n;
  std::uint64_t seed;
};

/// Keeps gallery matrices independent of the probes that a result check draws from small seeds.
constexpr std::uint64_t gallery_stream = 0x9e3779b97f4a7c15;

void fill_general(const Request& request) { fill_gaussian(request.block, request.row, request.col, request.seed); }

/// Entries on and below the diagonal are drawn in place; those above are drawn as their mirror images.
template <Scalar T>
void fill_hermitian(View<T> block, Index row, Index col, std::uint64_t seed) {
  constexpr Index strip_width = 16;
  if (col < row + block.rows) fill_gaussian(block, row, col, seed);
  const Index rows_above = std::min(block.rows, col + block.cols - 1 - row);
  Matrix<T> mirror(rows_above > 0 ? block.cols : 0, strip_width);
  for (const Range strip : split({0, rows_above}, strip_width)) {
    fill_gaussian(mirror.view().corner(block.cols, strip.size()), col, row + strip.begin, seed);
    for (Index j = 0; j < block.cols; ++j) {
      const Index end = std::min(strip.end, col + j - row);
      for (Index i = strip.begin; i < end; ++i) block(i, j) = conj(mirror(j, i - strip.begin));
    }
  }
  const Range diagonal = intersect({row, row + block.rows}, {col, col + block.cols});
  for (Index k = diagonal.begin; k < diagonal.end; ++k) {
    T& entry = block(k - row, k - col);
    entry = make_scalar<T>(static_cast<float>(real(entry)) * std::numbers::sqrt2_v<float>);
  }
}

void fill_ensemble(const Request& request) {
  dispatch(request.block.type,
           [&]<Scalar T>() { fill_hermitian(request.block.as<T>(), request.row, request.col, request.seed); });
}

/// `entry(i, j, n)` counts from 0.
template <Index (*entry)(Index, Index, Index), int denominator = 1>
void fill_formula(const Request& request) {
  const View<double> block = request.block.as<double>();
  for (Index j = 0; j < block.cols; ++j) {
    for (Index i = 0; i < block.rows; ++i) {
      block(i, j) = static_cast<double>(entry(request.row + i, request.col + j, request.n)) / denominator;
    }
  }
}

Index adjacent(Index i, Index j) { return std::abs(i - j) == 1 ? 1 : 0; }
Index minij(Index i, Index j, Index /*n*/) { return std::min(i, j) + 1; }
Index identity(Index i, Index j, Index /*n*/) { return i == j ? 1 : 0; }
Index zero(Index /*i*/, Index /*j*/, Index /*n*/) { return 0; }
Index one(Index /*i*/, Index /*j*/, Index /*n*/) { return 1; }
Index laplacian(Index i, Index j, Index /*n*/) { return i == j ? 2 : -adjacent(i, j); }
Index twice_wilkinson(Index i, Index j, Index n) { return i == j ? std::abs(n - 1 - 2 * i) : 2 * adjacent(i, j); }

struct Exhibit {
  std::string_view name;
  std::string_view summary;
  void (*fill)(const Request&);
  bool hermitian = true;
  bool complex = false;
  bool any_precision = false;  ///< `fill` takes single as well as double precision
};

constexpr std::array<Exhibit, 9> exhibits{{
    {"goe", "Gaussian symmetric: variance 1, and 2 on the diagonal", fill_ensemble, true, false, true},
    {"gue", "Gaussian complex Hermitian: variance 1", fill_ensemble, true, true, true},
    {"gaussian", "independent standard normal entries, N or NxM", fill_general, false, false, true},
    {"minij", "min(i, j) from 1; eigenvalues 1/(4 sin^2((2k-1) pi/(4n+2)))", fill_formula<minij>},
    {"laplacian", "tridiagonal (-1, 2, -1); eigenvalues 4 sin^2(k pi/(2n+2))", fill_formula<laplacian>},
    {"wilkinson", "tridiagonal (1, |k - (n+1)/2|, 1); nearly equal pairs", fill_formula<twice_wilkinson, 2>},
    {"ones", "rank one; eigenvalues n and 0", fill_formula<one>},
    {"identity", "all eigenvalues 1", fill_formula<identity>},
    {"zero", "all eigenvalues 0", fill_formula<zero>},
}};

class GallerySource final : public Source {
 public:
  GallerySource(const Exhibit& exhibit, MatrixInfo info, std::uint64_t seed)
      : exhibit_(&exhibit), info_(std::move(info)), seed_(seed) {}

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView block) const override {
    if (block.empty()) return;
    if (block.type == info_.type || (exhibit_->any_precision && is_complex_type(block.type) == exhibit_->complex)) {
      exhibit_->fill({block, row, col, info_.rows, seed_});
      return;
    }
    constexpr Index strip_width = 128;
    Matrix<double> buffer(block.rows, std::min(strip_width, block.cols));
    for (const Range strip : split({0, block.cols}, strip_width)) {
      const View<double> part = buffer.view().corner(block.rows, strip.size());
      exhibit_->fill({part, row, col + strip.begin, info_.rows, seed_});
      convert(part, block({0, block.rows}, strip));
    }
  }

 private:
  const Exhibit* exhibit_;
  MatrixInfo info_;
  std::uint64_t seed_;
};

}  // namespace

std::unique_ptr<Source> open_gallery(const std::string& name) {
  const std::string lower = to_lower(name);
  const auto parts = split_at(lower, ':');
  const auto malformed = [&] {
    return usage_error(fmt::format("{} is not of the form gallery:NAME:N[xM][:SEED]", quote(name)),
                       "write, for example, gallery:goe:4000");
  };
  if (parts.size() < 3 || parts.size() > 4) throw malformed();
  const auto* exhibit = std::ranges::find(exhibits, parts[1], &Exhibit::name);
  if (exhibit == exhibits.end()) {
    throw usage_error(fmt::format("the gallery has no matrix {}", quote(parts[1])),
                      "choose one of\n" + describe_gallery());
  }
  const auto dimensions = parse_dimensions(parts[2]);
  const auto seed = parts.size() == 4 ? parse_count(parts[3]) : 0;
  if (dimensions.size() != 2 || !seed) throw malformed();
  const Shape shape{dimensions[0], dimensions[1]};
  if (exhibit->hermitian && shape.rows != shape.cols) {
    throw usage_error(fmt::format("gallery:{} is square", exhibit->name), "give one size");
  }
  MatrixInfo info{.name = name,
                  .format = "gallery",
                  .rows = shape.rows,
                  .cols = shape.cols,
                  .type = make_scalar_type(exhibit->complex, false),
                  .hermitian = exhibit->hermitian};
  check_shape(name, shape);
  return std::make_unique<GallerySource>(*exhibit, std::move(info), *seed ^ gallery_stream);
}

std::string describe_gallery() {
  std::string text;
  for (const Exhibit& exhibit : exhibits) {
    text += fmt::format("{}  {:<11}{}", text.empty() ? "" : "\n", exhibit.name, exhibit.summary);
  }
  return text;
}

}  // namespace eigenstream
