#include "bindings/scalapack/arguments.hpp"

#include <fmt/core.h>

#include <cctype>

#include "bindings/c/arrays.hpp"
#include "mpi/blacs.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"

extern "C" void Cblacs_gridinfo(int context, int* rows, int* cols, int* row, int* col);

namespace eigenstream::library {
namespace {

constexpr int descriptor_code(const Submatrix& matrix, Entry entry) {
  return (100 * (matrix.argument + 3)) + static_cast<int>(entry) + 1;
}

/// Arguments in the order of the list, and a descriptor's entries within its place.
int order_of(int code) { return code < 100 ? 100 * code : code; }

/// Of a descriptor whose other entries are good.
std::pair<Index, Index> local_shape(const Submatrix& matrix) {
  using enum Entry;
  const GridPlace grid(matrix);
  const auto of = [&](Entry entry) { return entry_of(matrix, entry); };
  return {CyclicAxis{of(rows), of(row_block), grid.rows, of(first_row)}.count(grid.row),
          CyclicAxis{of(cols), of(col_block), grid.cols, of(first_col)}.count(grid.col)};
}

/// The first entry that is not as descinit would have it, for a matrix on the grid of `a`.
std::optional<Entry> bad_entry(const Submatrix& matrix, const Submatrix& a) {
  using enum Entry;
  const GridPlace grid(a);
  const auto of = [&](Entry entry) { return entry_of(matrix, entry); };
  if (grid.row < 0) return context;
  if (of(kind) != 1) return kind;
  if (of(context) != entry_of(a, context)) return context;
  for (const auto size : {rows, cols}) {
    if (of(size) < 0) return size;
  }
  for (const auto block : {row_block, col_block}) {
    if (of(block) < 1) return block;
  }
  if (of(first_row) < 0 || of(first_row) >= grid.rows) return first_row;
  if (of(first_col) < 0 || of(first_col) >= grid.cols) return first_col;
  const auto [local_rows, local_cols] = local_shape(matrix);
  if (local_cols > 0 && of(ld) < local_rows) return ld;
  return std::nullopt;
}

double real_at(const void* number, ScalarType type) {
  return is_single(type) ? *static_cast<const float*>(number) : *static_cast<const double*>(number);
}

}  // namespace

GridPlace::GridPlace(const Submatrix& matrix) {
  const int context = entry_of(matrix, Entry::context);
  if (context >= 0) Cblacs_gridinfo(context, &rows, &cols, &row, &col);
}

BlockCyclicMatrix Operand::whole(ScalarType type) const {
  Descriptor descriptor;
  std::copy_n(place.descriptor, descriptor.size(), descriptor.begin());
  // A rank with no columns may give any leading dimension.
  descriptor.back() = std::max(descriptor.back(), narrow(local_shape(place).first));
  return from_descriptor(descriptor, type, place.local);
}

bool is_query(const Request& request) {
  return std::ranges::any_of(std::array{request.work, request.rwork, request.iwork},
                             [](const Work& work) { return work.length != nullptr && *work.length == -1; });
}

void answer_query(const Request& request, Index work, Index integers) {
  const auto has_room = [asked = is_query(request)](const Work& given) {
    return given.data != nullptr && (asked || given.length == nullptr || *given.length > 0);
  };
  if (has_room(request.work)) store_as({static_cast<double>(work)}, request.work.data, request.type);
  if (has_room(request.rwork)) store_as({static_cast<double>(work)}, request.rwork.data, real_type_of(request.type));
  if (has_room(request.iwork)) *static_cast<int*>(request.iwork.data) = narrow(integers);
}

CheckedArguments::CheckedArguments(const Request& request, Manners manners) : request_(request), manners_(manners) {
  request.singular() ? check_svd() : check_eigenproblem();
  if (manners.original && !is_query(request)) check_workspaces();
}

void CheckedArguments::check_eigenproblem() {
  const Request& given = request_;
  const int n = given.rows;
  const int n_at = given.a.argument - 1;
  if (manners_.original) {
    require(1 <= given.ibtype && given.ibtype <= 3, 1, "ibtype is not 1, 2 or 3");
  } else {
    require(given.ibtype == 1, 1, "ibtype is not 1; libeigenstream_scalapack takes the others");
  }
  if (given.generalized()) require_global(given.ibtype, 1);
  require(n >= 0, n_at, "n is negative");
  require_global(n, n_at);
  left = letter(given.jobz, "NV", given.generalized() ? 2 : 1, "jobz") == 1;
  triangle = letter(given.uplo, "LU", n_at - 1, "uplo") == 0 ? Triangle::lower : Triangle::upper;
  if (given.selection.range != nullptr) check_selection();

  add_operand("A", given.a, n, n);
  if (given.generalized()) add_operand("B", given.b, n, n);
  // How many columns an interval needs is known only later, and writing beyond the last is then an error.
  const Index count = subset.kind == Subset::Kind::index ? subset.indices.size() : n;
  if (left) add_operand("Z", given.z, n, subset.kind == Subset::Kind::interval ? 1 : count);
  if (given.ibtype != 1 && bad_ == 0 && manners_.original) check_alignment();
}

void CheckedArguments::check_selection() {
  const Selection& given = request_.selection;
  const int n = request_.rows;
  const int vl_at = (request_.generalized() ? request_.b : request_.a).argument + 4;
  const int range = letter(*given.range, "AVI", request_.a.argument - 3, "range");
  if (range == 0 || n <= 0 || (is_query(request_) && !manners_.original)) return;
  if (range == 1) {
    const double low = real_at(given.vl, request_.type);
    const double high = real_at(given.vu, request_.type);
    require_global(low, vl_at);
    require_global(high, vl_at + 1);
    require(low < high, vl_at + 1, "vu is not above vl");
    subset = {.kind = Subset::Kind::interval, .low = low, .high = high};
    return;
  }
  require_global(*given.il, vl_at + 2);
  require_global(*given.iu, vl_at + 3);
  require(1 <= *given.il && *given.il <= n, vl_at + 2, "il is not from 1 to n");
  require(*given.il <= *given.iu && *given.iu <= n, vl_at + 3, "iu is not from il to n");
  if (bad_ == 0) subset = {.kind = Subset::Kind::index, .indices = {*given.il - Index{1}, *given.iu}};
}

/// What ScaLAPACK's factorization and reduction ask of a and b.
void CheckedArguments::check_alignment() {
  using enum Entry;
  const Submatrix& a = request_.a;
  const Submatrix& b = request_.b;
  const int block = entry_of(a, row_block);
  const char* const rule = "with ibtype 2 or 3, a and b must start at the same square block of the same layout";
  require((a.row - 1) % block == 0, a.argument + 1, rule);
  require((a.col - 1) % block == 0, a.argument + 2, rule);
  require(entry_of(a, col_block) == block, descriptor_code(a, col_block), rule);
  require(b.row == a.row, b.argument + 1, rule);
  require(b.col == a.col, b.argument + 2, rule);
  for (const Entry entry : {row_block, col_block, first_row, first_col}) {
    require(entry_of(b, entry) == entry_of(a, entry), descriptor_code(b, entry), rule);
  }
}

void CheckedArguments::check_svd() {
  const Request& given = request_;
  left = letter(given.jobz, "NV", 1, "jobu") == 1;
  right = letter(given.jobvt, "NV", 2, "jobvt") == 1;
  require(given.rows >= 0, 3, "m is negative");
  require(given.cols >= 0, 4, "n is negative");
  require_global(given.rows, 3);
  require_global(given.cols, 4);
  add_operand("A", given.a, given.rows, given.cols);
  if (left) add_operand("U", given.z, given.rows, given.order());
  if (right) add_operand("VT", given.vt, given.order(), given.cols);
}

/// None is used. But every routine of ScaLAPACK needs at least n entries of each, so less is a mistake anywhere.
void CheckedArguments::check_workspaces() {
  int argument = (request_.singular() ? request_.vt : request_.z).argument + 3;
  for (const Work& work : {request_.work, request_.rwork, request_.iwork}) {
    if (work.length == nullptr) continue;
    argument += 2;
    require(*work.length >= request_.order(), argument, "the workspace is too short; a length of -1 asks for one");
  }
}

void CheckedArguments::add_operand(const char* name, const Submatrix& matrix, Index rows, Index cols) {
  operands.push_back({name, matrix, rows, cols});
  if (is_query(request_) && !manners_.original) return;
  if (const auto entry = bad_entry(matrix, request_.a)) {
    const bool outside = GridPlace(request_.a).row < 0;
    require(false, descriptor_code(matrix, *entry),
            outside ? "this process is not in the grid of the descriptor's BLACS context; call from the grid's "
                      "processes alone, and link the shared ScaLAPACK that eigenstream does"
                    : fmt::format("entry {} of the descriptor", static_cast<int>(*entry) + 1));
    return;
  }
  require_global(matrix.row, matrix.argument + 1);
  require_global(matrix.col, matrix.argument + 2);
  for (const Entry entry :
       {Entry::rows, Entry::cols, Entry::row_block, Entry::col_block, Entry::first_row, Entry::first_col}) {
    require_global(entry_of(matrix, entry), descriptor_code(matrix, entry));
  }
  const bool empty = rows <= 0 || cols <= 0;
  const auto require_fit = [&](const char* lines, Index count, int first, int all, int first_at, int count_at) {
    // ScaLAPACK blames the size where the start is within the matrix.
    const bool blames_size = manners_.original && 1 <= first && first <= all;
    require(first >= 1 && (empty || first - 1 + count <= all), blames_size ? count_at : first_at,
            fmt::format("{} {} from number {} on do not fit the matrix in argument {}", count, lines, first,
                        matrix.argument));
  };
  const int n_at = request_.a.argument - 1;
  require_fit("rows", rows, matrix.row, entry_of(matrix, Entry::rows), matrix.argument + 1,
              request_.singular() ? n_at - 1 : n_at);
  require_fit("columns", cols, matrix.col, entry_of(matrix, Entry::cols), matrix.argument + 2, n_at);
}

void CheckedArguments::require(bool condition, int code, const std::string& what) {
  if (condition || (bad_ != 0 && order_of(bad_) <= order_of(code))) return;
  bad_ = code;
  complaint_ = fmt::format("argument {} is bad: {}", order_of(code) / 100, what);
}

int CheckedArguments::letter(char given, std::string_view letters, int argument, const char* name) {
  const auto place = letters.find(static_cast<char>(std::toupper(static_cast<unsigned char>(given))));
  require(place != std::string_view::npos, argument, fmt::format("{} is not one of the letters {}", name, letters));
  require_global(static_cast<double>(place), argument);
  return place != std::string_view::npos ? narrow(place) : 0;
}

void CheckedArguments::agree(Communicator& processes) {
  std::vector<Global> first = globals_;
  processes.broadcast(first, 0);
  // An argument that only some ranks read follows one in which they differ.
  for (const Global& global : globals_) {
    const auto other = std::ranges::find(first, global.code, &Global::code);
    require(other == first.end() || other->value == global.value, global.code, "it differs between the ranks");
  }
  const double none = -HUGE_VAL;
  const double earliest = processes.max(bad_ != 0 ? -order_of(bad_) : none);
  if (earliest == none) return;
  const bool mine = bad_ != 0 && -order_of(bad_) == earliest;
  bad_ = static_cast<int>(processes.max(mine ? bad_ : 0));
  together(processes, [&] {
    if (mine) throw usage_error(complaint_);
  });
}

}  // namespace eigenstream::library
