// The routines with ScaLAPACK's argument lists.
#include "bindings/c/call.hpp"
#include "bindings/scalapack/scalapack_call.hpp"
#include "eigenstream_scalapack.h"
#include "ooc/core/transpose.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream::library {
namespace {

/// No workspace is used, so the answer to a query is the least that a program can allocate.
struct Workspaces {
  void* work;
  const int* lwork;
  void* rwork = nullptr;
  const int* lrwork = nullptr;
  int* iwork = nullptr;
  const int* liwork = nullptr;

  bool answer_query(ScalarType type) const {
    const auto asks = [](const int* length) { return length != nullptr && *length == -1; };
    if (!asks(lwork) && !asks(lrwork) && !asks(liwork)) return false;
    store_as({1}, work, type);
    if (rwork != nullptr) store_as({1}, rwork, real_type_of(type));
    if (iwork != nullptr) *iwork = 1;
    return true;
  }
};

/// The arguments of the expert routines. Which of them may be read depends on `range`.
struct Expert {
  const char* range;
  std::function<std::pair<double, double>()> interval;
  const int* il;
  const int* iu;
  int* m;
  int* nz;
  int* ifail;
  int* iclustr;
  void* gap;
};

struct EigCall {
  ScalarType type;
  char jobz;
  char uplo;
  Submatrix a;
  std::optional<Submatrix> b;
  void* w;
  Submatrix z;
  Workspaces workspaces;
  std::optional<Expert> expert;
  int ibtype = 1;
};

Subset expert_subset(ScalapackCall& call, const EigCall& given, const Expert& expert) {
  const Index n = given.a.rows;
  const int vl_at = given.b.value_or(given.a).argument + 4;
  const int range = call.letter(*expert.range, "AVI", given.a.argument - 3, "range");
  if (range == 0 || n <= 0) return {};
  if (range == 1) {
    const auto [low, high] = expert.interval();
    call.require_global(low, vl_at);
    call.require_global(high, vl_at + 1);
    call.require(low < high, vl_at + 1, "vu is not above vl");
    return {.kind = Subset::Kind::interval, .low = low, .high = high};
  }
  call.require_global(*expert.il, vl_at + 2);
  call.require_global(*expert.iu, vl_at + 3);
  call.require(1 <= *expert.il && *expert.il <= n, vl_at + 2, "il is not from 1 to n");
  call.require(*expert.il <= *expert.iu && *expert.iu <= n, vl_at + 3, "iu is not from il to n");
  return {.kind = Subset::Kind::index, .indices = {*expert.il - Index{1}, *expert.iu}};
}

/// No vector fails and no cluster is left unorthogonalized.
void clear_diagnostics(const EigCall& given, const Expert& expert) {
  const GridPlace grid(given.a.descriptor[1]);
  const int processes = grid.rows * grid.cols;
  std::fill_n(expert.ifail, given.a.rows, 0);
  std::fill_n(expert.iclustr, 2 * processes, 0);
  store_as(std::vector<double>(processes, -1), expert.gap, real_type_of(given.type));
}

/// The order of the leading minor that the message calls not positive definite.
std::optional<Index> indefinite_minor(std::string_view message) {
  constexpr std::string_view before = "pivot ";
  const auto place = message.find(before);
  if (message.find("is not positive definite") == message.npos || place == message.npos) return std::nullopt;
  message.remove_prefix(place + before.size());
  return parse_count(take_word(message)).value_or(0) + 1;
}

/// Returns the values. The vectors go to the sink of their name, and the only check is the solver's own.
template <class Dense>
std::vector<double> solve_in_place(Session& session, Dense problem, const std::map<std::string, Sink*>& sinks) {
  const Results results{[&](const std::string& name, const ArrayForm& /*form*/, const ResumePoint& /*resume*/) {
    return sinks.contains(name) ? sinks.at(name) : nullptr;
  }};
  Call call(session);
  call.find_workers();
  return call
      .run(call.planner(problem, false),
           [&](Context& context, int /*local_index*/) { return problem.solve(context, results); })
      .spectrum.value()
      .values;
}

int eig_info(const EigCall& given) {
  ScalapackCall call;
  const int n_at = given.a.argument - 1;
  call.require(given.ibtype == 1, 1, "ibtype is not 1, and only a·z = λ·b·z is solved");
  call.require(given.a.rows >= 0, n_at, "n is negative");
  call.require_global(static_cast<double>(given.a.rows), n_at);
  EigOptions options{
      .type = given.type,
      .vectors = call.letter(given.jobz, "NV", given.b ? 2 : 1, "jobz") == 1,
      .triangle = call.letter(given.uplo, "LU", n_at - 1, "uplo") == 0 ? Triangle::lower : Triangle::upper};
  if (given.workspaces.answer_query(given.type)) return call.local_info();
  if (given.expert) options.subset = expert_subset(call, given, *given.expert);

  std::vector matrices{given.a};
  if (given.b) matrices.push_back(*given.b);
  if (options.vectors) {
    // How many columns an interval needs is known only later, and writing beyond the last is then an error.
    Submatrix& z = matrices.emplace_back(given.z);
    if (options.subset.kind == Subset::Kind::index) z.cols = options.subset.indices.size();
    if (options.subset.kind == Subset::Kind::interval) z.cols = 1;
  }
  std::vector<double> values;
  const int info = call.run(given.type, matrices, [&](Session& session, std::span<Window* const> windows) {
    values = solve_in_place(session, Eigenproblem(*windows[0], given.b ? windows[1] : nullptr, options),
                            {{"vectors", windows.back()}});
  });
  if (info == 0) store_as(values, given.w, real_type_of(given.type));
  if (!given.expert) return info;

  const Expert& expert = *given.expert;
  *expert.m = info == 0 ? narrow(values.size()) : 0;
  if (options.vectors) *expert.nz = *expert.m;
  if (info == 0 && options.vectors) clear_diagnostics(given, expert);
  const auto minor = info > 0 && given.b ? indefinite_minor(last_findings().message) : std::nullopt;
  if (!minor) return info;
  constexpr int overlap_not_definite = 16;
  *expert.ifail = narrow(*minor);
  return overlap_not_definite;
}

/// Takes the solver's Vᴴ, which comes transposed.
class Transposing final : public Sink {
 public:
  explicit Transposing(Sink& sink) : sink_(sink) {}

  void write(Index row, Index col, AnyConstView block) override {
    const Index size = size_of(block.type);
    constexpr Index side = 512;
    std::vector<std::byte> bytes(std::min(side, block.rows) * std::min(side, block.cols) * size);
    for (const Range rows : split({0, block.rows}, side)) {
      for (const Range cols : split({0, block.cols}, side)) {
        const AnyConstView part = block(rows, cols);
        const AnyView transposed(bytes.data(), part.cols, part.rows, part.cols, block.type);
        copy_transposed(part, transposed);
        sink_.write(col + cols.begin, row + rows.begin, transposed);
      }
    }
  }

 private:
  Sink& sink_;
};

int svd_info(ScalarType type, char jobu, char jobvt, const Submatrix& a, void* s, Submatrix u, Submatrix vt,
             const Workspaces& workspaces) {
  ScalapackCall call;
  const SvdOptions options{.type = type,
                           .left = call.letter(jobu, "NV", 1, "jobu") == 1,
                           .right = call.letter(jobvt, "NV", 2, "jobvt") == 1};
  call.require(a.rows >= 0, 3, "m is negative");
  call.require(a.cols >= 0, 4, "n is negative");
  call.require_global(static_cast<double>(a.rows), 3);
  call.require_global(static_cast<double>(a.cols), 4);
  if (workspaces.answer_query(type)) return call.local_info();

  u.cols = vt.rows = std::min(a.rows, a.cols);
  std::vector matrices{a};
  if (options.left) matrices.push_back(u);
  if (options.right) matrices.push_back(vt);
  std::vector<double> values;
  const int info = call.run(type, matrices, [&](Session& session, std::span<Window* const> windows) {
    Transposing right(*windows.back());
    values = solve_in_place(session, SvdProblem(*windows[0], options, std::nullopt),
                            {{"u", options.left ? windows[1] : nullptr}, {"vh", &right}});
  });
  if (info == 0) store_as(values, s, real_type_of(type));
  return info;
}

}  // namespace

// Fortran passes the lengths of character arguments after the last; they are not needed.
#define DEFINE(name, result, ...)                       \
  extern "C" void name(__VA_ARGS__) { *info = result; } \
  extern "C" void name##_(__VA_ARGS__) __attribute__((alias(#name)));

#define EIGENSTREAM_REAL_WORK_GIVEN (Workspaces{work, lwork, nullptr, nullptr, iwork, liwork})
#define EIGENSTREAM_COMPLEX_WORK_GIVEN (Workspaces{work, lwork, rwork, lrwork, iwork, liwork})
#define SQUARE(place, x) (Submatrix{place, x, *i##x, *j##x, desc##x, *n, *n})
#define EXPERT (Expert{range, [=] { return std::pair<double, double>(*vl, *vu); }, il, iu, m, nz, ifail, iclustr, gap})

#define DEFINE_EIG(prefix, type, T, R, WORK)                                                                          \
  DEFINE(prefix##evd, (eig_info({type, *jobz, *uplo, SQUARE(4, a), {}, w, SQUARE(9, z), WORK##_GIVEN})),              \
         EIGENSTREAM_EVD_ARGUMENTS(T, R, WORK))                                                                       \
  DEFINE(prefix##evx, (eig_info({type, *jobz, *uplo, SQUARE(5, a), {}, w, SQUARE(18, z), WORK##_GIVEN, EXPERT})),     \
         EIGENSTREAM_EVX_ARGUMENTS(T, R, WORK))                                                                       \
  DEFINE(                                                                                                             \
      prefix##gvx,                                                                                                    \
      (eig_info({type, *jobz, *uplo, SQUARE(6, a), SQUARE(10, b), w, SQUARE(23, z), WORK##_GIVEN, EXPERT, *ibtype})), \
      EIGENSTREAM_GVX_ARGUMENTS(T, R, WORK))

#define SVD(type, rwork)                                                                             \
  svd_info(type, *jobu, *jobvt, {5, a, *ia, *ja, desca, *m, *n}, s, {10, u, *iu, *ju, descu, *m, 0}, \
           {14, vt, *ivt, *jvt, descvt, 0, *n}, {work, lwork, rwork})

// The tolerances abstol and orfac are met whatever they are.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
DEFINE_EIG(eigenstream_pssy, ScalarType::float32, float, float, EIGENSTREAM_REAL_WORK)
DEFINE_EIG(eigenstream_pdsy, ScalarType::float64, double, double, EIGENSTREAM_REAL_WORK)
DEFINE_EIG(eigenstream_pche, ScalarType::complex64, void, float, EIGENSTREAM_COMPLEX_WORK)
DEFINE_EIG(eigenstream_pzhe, ScalarType::complex128, void, double, EIGENSTREAM_COMPLEX_WORK)
#pragma GCC diagnostic pop

DEFINE(eigenstream_psgesvd, SVD(ScalarType::float32, nullptr), EIGENSTREAM_SVD_ARGUMENTS(float, float), int* info)
DEFINE(eigenstream_pdgesvd, SVD(ScalarType::float64, nullptr), EIGENSTREAM_SVD_ARGUMENTS(double, double), int* info)
DEFINE(eigenstream_pcgesvd, SVD(ScalarType::complex64, rwork), EIGENSTREAM_SVD_ARGUMENTS(void, float), float* rwork,
       int* info)
DEFINE(eigenstream_pzgesvd, SVD(ScalarType::complex128, rwork), EIGENSTREAM_SVD_ARGUMENTS(void, double), double* rwork,
       int* info)

}  // namespace eigenstream::library
