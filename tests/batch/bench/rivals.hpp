// The vendors' routines that the benchmark runs beside the project's, all with vectors.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "batch/dense/batch.hpp"

namespace eigenstream::batch::bench {

struct Case {
  Problem problem = Problem::svd;
  StackShape shape;
  ScalarType type = ScalarType::float64;  ///< or float32, for eigenpairs and SVDs on a GPU
};

struct Rival {
  std::string name;
  std::function<void()> prepare;  ///< restores what `run` overwrites, and is not timed
  std::function<void()> run;      ///< finished on return
};

/// `a` and `b` are dense column-major stacks on the device. Each rival is good only during its call of `time`.
void for_each_gpu_rival(Context& context, const Case& work, const void* a, const void* b,
                        const std::function<void(const Rival&)>& time);

}  // namespace eigenstream::batch::bench
