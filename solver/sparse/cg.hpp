// Preconditioned conjugate gradients for a large sparse positive definite system, shared out by rows over the workers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ooc/checkpoint/manifest.hpp"
#include "ooc/core/choices.hpp"
#include "ooc/core/resources.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

class Context;
class Pauser;

/// `automatic` goes by the lengths of the rows, and `compare` by the time of a product in each format.
enum class Storage : std::uint8_t { automatic, csr, ell, sell, hyb, compare };
enum class Preconditioner : std::uint8_t { none, jacobi, block_jacobi, chebyshev, ic0 };

inline constexpr Choices<Storage> storage_choices{{"auto", Storage::automatic}, {"csr", Storage::csr},
                                                  {"ell", Storage::ell},        {"sell", Storage::sell},
                                                  {"hyb", Storage::hyb},        {"compare", Storage::compare}};
inline constexpr Choices<Preconditioner> preconditioner_choices{{"none", Preconditioner::none},
                                                                {"jacobi", Preconditioner::jacobi},
                                                                {"block-jacobi", Preconditioner::block_jacobi},
                                                                {"chebyshev", Preconditioner::chebyshev},
                                                                {"ic0", Preconditioner::ic0}};

/// A few stiff rows, such as those of a penalty, can make up nearly all of ‖b‖ and hide the others' errors. So with D
/// the diagonal, ‖D⁻¹r‖₂ / ‖D⁻¹b‖₂ must be within this many tolerances too.
constexpr double scaled_tolerance_factor = 10;

struct CgOptions {
  ScalarType type = ScalarType::float64;  ///< of the solution; complex if any input is
  bool mixed = false;                     ///< iterate in single precision toward a solution in double
  Storage storage = Storage::automatic;
  Preconditioner preconditioner = Preconditioner::jacobi;
  Index block_size = 8;                 ///< of block_jacobi, at most 64
  Index degree = 4;                     ///< of chebyshev: its products with the matrix
  std::optional<double> tolerance;      ///< for ‖b − A·x‖₂ / ‖b‖₂; 1e-8, or 1e-4 in single precision
  std::optional<Index> max_iterations;  ///< for each right-hand side; ten times the order, and at least 100
};

/// How a storage format suits the matrix.
struct StorageTrial {
  Storage storage = Storage::csr;
  Index bytes = 0;      ///< over all workers
  double padding = 1;   ///< stored entries for each of the matrix's
  double seconds = 0;   ///< of a product, on the slowest worker; 0 if it was not timed
  std::string why_not;  ///< empty if it fits
};

enum class CgEnd : std::uint8_t {
  converged,
  out_of_iterations,
  stagnated,  ///< rounding keeps the true residual above the tolerance
  broke_down  ///< in single precision the matrix is not positive definite, or numbers overflowed
};

/// What became of one right-hand side.
struct CgColumn {
  CgEnd end = CgEnd::converged;
  Index iterations = 0;
  Index single_iterations = 0;  ///< those of them that ran in single precision
  double residual = 0;          ///< ‖b − A·x‖₂ / ‖b‖₂, computed in double precision from the x that was written
  double scaled_residual = 0;   ///< likewise, with each row divided by its diagonal entry
  std::vector<double> history;  ///< the recurrence's relative residual, at the start and after each iteration
};

struct CgResult {
  Index entries = 0;  ///< of the matrix, in both triangles
  Storage storage = Storage::csr;
  std::vector<StorageTrial> trials;
  bool streamed = false;
  double shift = 0;  ///< ic0 factored A + shift·diag(A), since A itself broke it down
  double tolerance = 0;
  std::vector<CgColumn> columns;
};

/// Collective: every worker passes the same inputs, gets the same result, and writes its own rows of x. `matrix` is
/// read only through read_entries; `rhs`, `initial` (which may be null) and `x` are n × k. Failure to converge is
/// reported in the result, with the last iterate in x. A matrix that is not Hermitian, or shows itself not to be
/// positive definite, is a usage error. With a `pauser` it continues the store's checkpoint, writes all of x anew, and
/// can stop.
CgResult solve_cg(Context& context, const Source& matrix, const Source& rhs, const Source* initial, Sink& x,
                  const CgOptions& options, Pauser* pauser = nullptr);

/// Such as "right-hand side 0, iteration 64".
std::string describe_cg_checkpoint(const CheckpointNumbers& numbers);

/// The most disk that the vectors in its checkpoints take.
Index cg_checkpoint_bytes(Index order, Index sides, ScalarType type);

/// Throws the usage error that solve_cg would for these shapes and options.
void check_cg(const MatrixInfo& matrix, const MatrixInfo& rhs, const MatrixInfo* initial, const CgOptions& options);

/// The memory that the vectors of that many rows take. Throws a usage error if `free_bytes` of the device are too few
/// even to stream them.
Index check_cg_budget(Index rows, const CgOptions& options, const Resources& worker, Index free_bytes);

}  // namespace eigenstream
