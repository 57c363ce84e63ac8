// The manual's C++ examples for batches and sparse systems, on problems with known answers. It prints what is wrong.
#include <array>
#include <cmath>
#include <eigenstream.hpp>
#include <iostream>

namespace es = eigenstream;

namespace {

void expect(bool holds, const char* what) {
  if (!holds) std::cout << what << '\n';
}

bool near(double found, double wanted) { return std::abs(found - wanted) < 1e-7; }

void check_batches(es::Context& context) {
  // The second item is singular.
  const std::array<double, 8> a{1, 2, 0, 1, 1, 1, 1, 1};
  std::array<double, 8> x{};
  std::array<std::int8_t, 2> statuses{};
  es::Array inverses = es::Array::stack(x.data(), 2, 2, 2);
  es::Array status = es::Array::vector(statuses.data(), 2);
  try {
    context.batch_inverse(es::Array::stack(a.data(), 2, 2, 2), inverses, &status);
    expect(false, "a singular item throws");
  } catch (const es::CheckFailed&) {
    expect(es::figure("failed") == 1 && statuses[0] == 0 && statuses[1] != 0, "the singular item is named");
    expect(near(x[1], -2) && near(x[2], 0) && std::isnan(x[4]), "the good item is inverted");
  }

  es::Array transposed;
  context.batch_inverse(es::Array::stack(a.data(), 1, 2, 2).strides(4, 1, 2), transposed);
  expect(near(transposed.at<double>(0, 1, 0), -2) && es::figure("residual") < 1e-14, "strides transpose an item");

  es::Multiplier multiplier(context, es::Array::matrix(a.data(), 2, 2));
  const std::array<double, 4> frames{1, 0, 3, 4};
  es::Array products;
  multiplier.multiply(es::Array::stack(frames.data(), 2, 2, 1), products);
  expect(near(products.at<double>(1, 0), 3) && near(products.at<double>(1, 1), 10), "a frame is multiplied");
}

void check_sparse(es::Context& context) {
  const std::array<std::int64_t, 4> rows{0, 0, 1, 1};
  const std::array<std::int64_t, 4> cols{0, 1, 0, 1};
  const std::array<double, 8> values{2, 1, 1, 3, 4, 0, 1, 2};
  const std::array<double, 4> b{4, 7, 8, 8};
  std::array<double, 4> steps{};
  const es::Array sample = es::Array::vector(values.data(), 4);
  const es::Array columns = es::Array::vector(cols.data(), 4);
  const es::Analysis analysis(2, es::Array::vector(rows.data(), 4), columns, &sample);
  es::Array x = es::Array::stack(steps.data(), 2, 2, 1);
  for (int step = 0; step < 2; ++step) {
    steps = {};
    context.sparse_solve(analysis, es::Array::stack(values.data(), 2, 4, 1), es::Array::stack(b.data(), 2, 2, 1), x);
    expect(near(steps[0], 1) && near(steps[1], 2) && near(steps[2], 2) && near(steps[3], 3), "the systems are solved");
  }

  const std::array<std::int64_t, 3> starts{0, 2, 4};
  const es::Array row_starts = es::Array::vector(starts.data(), 3);
  es::Array solution;
  context.cg(&row_starts, &columns, sample, es::Array::vector(b.data(), 2), nullptr, solution, "preconditioner=ic0");
  expect(near(solution.at<double>(0), 1) && near(solution.at<double>(1), 2), "cg solves compressed rows");
}

}  // namespace

int main() {
  try {
    es::Context context;
    context.set("device-memory", "256MiB");
    check_batches(context);
    check_sparse(context);
  } catch (const std::exception& error) {
    std::cout << error.what() << '\n';
  }
}
