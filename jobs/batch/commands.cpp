// The batch commands' rows in the table of commands.
#include "jobs/command/commands.hpp"

#include "jobs/batch/problems.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/run_job.hpp"

namespace eigenstream {
namespace {

constexpr Option batch_method{Group::problem,
                              "method",
                              Option::Kind::choice,
                              batch_method_choices.names(),
                              "direct is the project's kernels; portable is their plainest form; vendor is LAPACK or "
                              "cuSOLVER; auto chooses by the items' size",
                              "auto"};
constexpr Option batch_check =
    check_option("The check of every item: probe tests one mixture of its columns, full each of them");
constexpr Option batch_shape{Group::reading, "shape", Option::Kind::text, "COUNTxNxM",
                             "The size of a raw or Fortran file's stack"};
constexpr Option batch_values_only{Group::problem, "values-only", Option::Kind::flag, "", "Compute no vectors"};

constexpr Option batch_svd_options[] = {batch_values_only, batch_method,        batch_shape,
                                        count_axis_option, array_format_option, batch_check};

constexpr Option batch_eig_options[] = {{Group::problem, "overlap", Option::Kind::input, "B",
                                         "Solve A z = lambda B z, for a stack B of positive definite matrices"},
                                        batch_values_only,
                                        {Group::problem, "triangle", Option::Kind::choice,
                                         triangle_choices<Part>.names(), "Use this triangle of each item alone"},
                                        batch_method,
                                        batch_shape,
                                        count_axis_option,
                                        array_format_option,
                                        batch_check};

constexpr Option batch_solve_options[] = {
    batch_method,
    batch_shape,
    count_axis_option,
    array_format_option,
    {Group::accuracy, "precision", Option::Kind::choice, mixed_precision_choices.names(),
     "The working precision; mixed factors in single and refines to double "
     "(default: the inputs'; double for integers)"},
    batch_check};

constexpr Option batch_multiply_options[] = {
    {Group::results, "output", Option::Kind::path, "DIR", "The directory for the results, or - for standard output"},
    {Group::reading, "shape", Option::Kind::text, "NxM", "The size of one raw frame"},
    count_axis_option,
    array_format_option,
    check_option("The result check: probe tests one column of each product, full all of them")};

}  // namespace

std::vector<Command> batch_commands() {
  std::vector<Command> rows{
      {.name = "batch svd",
       .operands = {"STACK"},
       .options = batch_svd_options,
       .summary = "Singular values and vectors of many small matrices",
       .details = "STACK is an array (..., rows, columns). DIR gets u.npy, s.npy (descending), vh.npy and status.npy,\n"
                  "which is 0 for each good item. A failed item's results are NaN, and the exit code is then 3.\n",
       .examples = "  eigenstream batch svd stack.npy -o result\n"},
      {.name = "batch eig",
       .operands = {"STACK"},
       .options = batch_eig_options,
       .summary = "Eigenpairs of many small symmetric or Hermitian matrices",
       .details = "STACK is an array (..., n, n). DIR gets values.npy (ascending), vectors.npy (one per column) and\n"
                  "status.npy, which is 0 for each good item.\n",
       .examples = "  eigenstream batch eig tensors.npy -o result --values-only\n"
                   "  eigenstream batch eig h_of_k.npy --overlap s_of_k.npy -o bands\n"},
      {.name = "batch solve",
       .operands = {"STACK", "RHS"},
       .options = batch_solve_options,
       .summary = "Solutions of many small linear systems",
       .details = "STACK is an array (..., n, n), and RHS is (..., n) or (..., n, k). DIR gets x.npy, shaped like\n"
                  "RHS, and status.npy, which is 0 for each good item.\n",
       .examples = "  eigenstream batch solve a.npy b.npy -o result --precision mixed\n"},
      {.name = "batch inverse",
       .operands = {"STACK"},
       .options = batch_solve_options,
       .summary = "Inverses of many small matrices",
       .details =
           "STACK is an array (..., n, n). DIR gets inverse.npy and status.npy, which is 0 for each good item.\n",
       .examples = "  eigenstream batch inverse stack.npy -o result\n"},
      {.name = "batch multiply",
       .operands = {"FIXED", "FRAMES"},
       .options = batch_multiply_options,
       .summary = "A fixed matrix times each of a stream of frames",
       .details =
           "FIXED is a matrix file. FRAMES is an array (count, rows, columns); or raw frames, in a file, a pipe or -\n"
           "for standard input, described by --shape, --dtype and --order. DIR gets product.npy. With -o - each\n"
           "product goes to standard output as soon as it is made, as raw numbers in the order of --order.\n",
       .examples =
           "  eigenstream batch multiply weights.npy frames.npy -o result\n"
           "  receiver | eigenstream batch multiply weights.npy - -o - --shape 1024x1000 --dtype complex64 | display\n",
       .run = run_multiply,
       .open = open_multiply,
       .result_names = [](const Arguments& arguments) {
         return with_copies(result_format(arguments), {product_file});
       }}};
  for (Command& command : rows) {
    if (command.open == nullptr) {
      command.open = open_batch;
      command.result_names = batch_results;
    }
    command = solving(std::move(command), false);
  }
  return rows;
}

}  // namespace eigenstream
