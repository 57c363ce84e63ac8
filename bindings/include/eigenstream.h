/* eigenstream's C interface, on which those for C++, Fortran and Python are built.
 *
 * No function prints, exits or installs a signal handler. Later releases add functions, enumerators and the names of
 * settings, options and figures, and change nothing that is here. */
#ifndef EIGENSTREAM_H
#define EIGENSTREAM_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What every function that gives an int returns. The numbers are the program's exit codes. */
enum eigenstream_status {
  EIGENSTREAM_OK = 0,
  EIGENSTREAM_MACHINE_ERROR = 1, /* a device, a disk or MPI failed */
  EIGENSTREAM_USAGE_ERROR = 2,   /* a bad argument or input, or a budget too small */
  EIGENSTREAM_CHECK_FAILED = 3,  /* the result is not accurate, an iteration did not converge, or batch items failed */
  EIGENSTREAM_CANCELLED = 75
};

/* Such as "0.1.0". */
const char* eigenstream_version(void);

/* Of this thread's last call that returned a status: the cause and the fix, or after a success any warnings. */
const char* eigenstream_message(void);

/* A figure of this thread's last job, such as "residual", "orthogonality" or "device_peak". NaN if it has none. */
double eigenstream_figure(const char* name);

/* Arrays */

/* NumPy's letter for the kind times 256, plus the bytes of an entry. Inputs may also be of any integer type ('i', 'u'),
 * bool ('b') or half precision, and big-endian (plus 65536). */
enum eigenstream_type {
  EIGENSTREAM_FLOAT32 = 'f' * 256 + 4,
  EIGENSTREAM_FLOAT64 = 'f' * 256 + 8,
  EIGENSTREAM_COMPLEX64 = 'c' * 256 + 8,
  EIGENSTREAM_COMPLEX128 = 'c' * 256 + 16,
  EIGENSTREAM_INT8 = 'i' * 256 + 1,
  EIGENSTREAM_INT32 = 'i' * 256 + 4,
  EIGENSTREAM_INT64 = 'i' * 256 + 8
};

enum eigenstream_memory { EIGENSTREAM_HOST = 0, EIGENSTREAM_CUDA = 1 };

/* The part of a Hermitian input that is read. BOTH requires the two triangles to agree to rounding. */
enum eigenstream_triangle { EIGENSTREAM_BOTH = 0, EIGENSTREAM_LOWER = 1, EIGENSTREAM_UPPER = 2 };

/* A vector, a matrix, or a stack (count, rows, columns), in memory or in a file. Inputs are never changed.
 *
 * A result goes to the .npy file at `path`; or into `data`, which overlaps no input, and `shape` is then cut down to
 * what was written; or, if the array is all zeros, into host memory for eigenstream_free to release. If it is all
 * zeros but for `memory`, which is EIGENSTREAM_CUDA, eigenstream_eig and the SVD allocate it on the GPU that holds `a`.
 */
typedef struct eigenstream_array {
  void* data;
  const char* path; /* of an input: anything that the program reads */
  int32_t type;
  int32_t memory;
  int32_t triangle;
  int32_t dimensions;
  int64_t shape[3];
  int64_t strides[3];  /* in entries */
  void* allocation;    /* the library's own */
  int64_t reserved[4]; /* zero */
} eigenstream_array;

eigenstream_array eigenstream_vector(int type, const void* data, int64_t length);
/* Column by column, with `ld` entries from one to the next. */
eigenstream_array eigenstream_matrix(int type, const void* data, int64_t rows, int64_t cols, int64_t ld);
/* Item by item, and each row by row, as C and NumPy lay it out. */
eigenstream_array eigenstream_stack(int type, const void* data, int64_t count, int64_t rows, int64_t cols);
eigenstream_array eigenstream_file(const char* path);

/* Releases what the library allocated for the array, if anything, and zeroes it. */
void eigenstream_free(eigenstream_array* array);

/* Contexts */

/* Settings, a communicator, and from its first job on the devices' memory. It runs one call at a time. A job that is
 * given NULL uses a context of its own, and holds nothing afterwards. */
typedef struct eigenstream_context eigenstream_context;

int eigenstream_create(eigenstream_context** context);
/* Before MPI_Finalize, if it has a communicator. */
void eigenstream_destroy(eigenstream_context* context);

/* Sets "device", "gpus", "device-memory", "host-memory", "threads", "scratch", "fp64" or "transport" to a value as on
 * the command line. With no context, sets the default of later ones, in place of the environment's
 * EIGENSTREAM_DEVICE_MEMORY and so on.
 */
int eigenstream_set(eigenstream_context* context, const char* name, const char* value);

/* Collective, as all jobs then are: every rank gives the same input, and gets the whole result and the same status.
 * Takes MPI_Comm_c2f(communicator). Without this call, MPI is not used and need not be started. */
int eigenstream_set_communicator(eigenstream_context* context, int communicator);

/* Called on the job's calling thread, with the part of the whole job that is done. Any result but 0 cancels it. */
typedef int (*eigenstream_progress)(void* user, const char* stage, double fraction);
int eigenstream_set_progress(eigenstream_context* context, eigenstream_progress progress, void* user);

/* Stops the job that is running, or else the next. Safe on any thread and in a signal handler. */
void eigenstream_cancel(eigenstream_context* context);

/* Jobs. `options` is NULL or the command's options as in "method=direct verify=full". A NULL result is not computed. */

enum eigenstream_subset_kind {
  EIGENSTREAM_ALL = 0,
  EIGENSTREAM_SMALLEST = 1, /* count */
  EIGENSTREAM_LARGEST = 2,  /* count */
  EIGENSTREAM_INDEX = 3,    /* count, from the place `first`; the smallest has the place 0 */
  EIGENSTREAM_INTERVAL = 4  /* above low, up to and including high */
};

typedef struct eigenstream_subset {
  int64_t kind;
  int64_t first;
  int64_t count;
  double low;
  double high;
} eigenstream_subset;

/* a z = lambda z, or lambda b z if b is not NULL. Values ascend, and vectors are columns. A NULL subset is all.
 * With the option overlap-id=N the context keeps b's factor, and uses it for as long as it is given the same N. */
int eigenstream_eig(eigenstream_context* context, const eigenstream_array* a, const eigenstream_array* b,
                    const eigenstream_subset* subset, const char* options, eigenstream_array* values,
                    eigenstream_array* vectors);

/* The same for a matrix that is cut down or formed from data. Both functions take the options gram, kernel, gamma,
 * kinship and center=yes, and a PLINK .bed file gives its kinship. `keep` is NULL, a file that lists samples, or a
 * vector of EIGENSTREAM_INT64 with the numbers of rows, from 0. `y` is NULL, or a vector or matrix whose product with
 * the vectors' adjoint goes to `projected`; `vectors` may then be NULL too, and the sign of each row is arbitrary. */
int eigenstream_eig_data(eigenstream_context* context, const eigenstream_array* a, const eigenstream_array* b,
                         const eigenstream_array* keep, const eigenstream_array* y, const eigenstream_subset* subset,
                         const char* options, eigenstream_array* values, eigenstream_array* vectors,
                         eigenstream_array* projected);

/* The thin a = u diag(s) vh, with s descending; or with the option largest=K its first K terms. */
int eigenstream_svd(eigenstream_context* context, const eigenstream_array* a, const char* options, eigenstream_array* u,
                    eigenstream_array* s, eigenstream_array* vh);

/* The same for diag(weights) (a - mean). The `count` inputs are blocks of columns; if there are several, they are
 * files. Both functions take the options center, snapshot-axis, variable and flatten=yes. `weights` is NULL, or has a
 * factor for each row, flat or shaped like a snapshot. A row that is NaN in every column is left out, and is NaN in u
 * and mean. `mean` needs the option center. `explained` gets each s squared over the squared Frobenius norm, in double
 * precision. */
int eigenstream_svd_field(eigenstream_context* context, const eigenstream_array* inputs, int64_t count,
                          const eigenstream_array* weights, const char* options, eigenstream_array* u,
                          eigenstream_array* s, eigenstream_array* vh, eigenstream_array* mean,
                          eigenstream_array* explained);

/* Many small problems, in stacks of the four floating-point types. An allocated result is in the memory that `a` is in.
 * `status` is a vector of EIGENSTREAM_INT8 on the host, 0 for each good item. If some items fail, their results are
 * NaN, the others' are good, and the call returns EIGENSTREAM_CHECK_FAILED with the figure "failed" above 0. */

int eigenstream_batch_svd(eigenstream_context* context, const eigenstream_array* a, const char* options,
                          eigenstream_array* u, eigenstream_array* s, eigenstream_array* vh, eigenstream_array* status);
int eigenstream_batch_eig(eigenstream_context* context, const eigenstream_array* a, const char* options,
                          eigenstream_array* values, eigenstream_array* vectors, eigenstream_array* status);
/* a z = lambda b z, for positive definite items of b. Both stacks are read by a's `triangle`. */
int eigenstream_batch_eig_overlap(eigenstream_context* context, const eigenstream_array* a, const eigenstream_array* b,
                                  const char* options, eigenstream_array* values, eigenstream_array* vectors,
                                  eigenstream_array* status);
/* b and x are (count, n) or (count, n, k). */
int eigenstream_batch_solve(eigenstream_context* context, const eigenstream_array* a, const eigenstream_array* b,
                            const char* options, eigenstream_array* x, eigenstream_array* status);
int eigenstream_batch_inverse(eigenstream_context* context, const eigenstream_array* a, const char* options,
                              eigenstream_array* inverse, eigenstream_array* status);

/* A matrix that stays on one device. It takes the context's settings, and is independent of it afterwards. */
typedef struct eigenstream_multiplier eigenstream_multiplier;

int eigenstream_multiplier_create(eigenstream_context* context, const eigenstream_array* fixed, const char* options,
                                  eigenstream_multiplier** multiplier);
/* products[k] = fixed frames[k], for stacks in memory, of the working type, with each item row by row. */
int eigenstream_multiply(eigenstream_multiplier* multiplier, const eigenstream_array* frames,
                         eigenstream_array* products);
void eigenstream_multiplier_destroy(eigenstream_multiplier* multiplier);

/* Sparse systems. Indices are contiguous vectors of EIGENSTREAM_INT64 on the host, and count from 0. Compressed
 * rows may have EIGENSTREAM_INT32 instead. */

/* The ordering and the pivots for all systems of one pattern. Any number of contexts and threads may share it. */
typedef struct eigenstream_analysis eigenstream_analysis;

/* Value k of a system belongs at (rows[k], cols[k]). `sample` is NULL, or a typical system's values. */
int eigenstream_analysis_create(int64_t order, const eigenstream_array* rows, const eigenstream_array* cols,
                                const eigenstream_array* sample, eigenstream_analysis** analysis);
/* As eigenstream_batch_solve, with a row of `values` for each system. */
int eigenstream_sparse_solve(eigenstream_context* context, const eigenstream_analysis* analysis,
                             const eigenstream_array* values, const eigenstream_array* b, const char* options,
                             eigenstream_array* x, eigenstream_array* status);
void eigenstream_analysis_destroy(eigenstream_analysis* analysis);

/* As eigenstream_eig_data, where a matrix whose `starts` are not NULL is in compressed rows, and `a` or `b` has its
 * values. The triangle is that of those two arrays. A few values at one end are found without making the matrices
 * dense. */
int eigenstream_eig_sparse(eigenstream_context* context, const eigenstream_array* a_starts,
                           const eigenstream_array* a_cols, const eigenstream_array* a,
                           const eigenstream_array* b_starts, const eigenstream_array* b_cols,
                           const eigenstream_array* b, const eigenstream_array* keep, const eigenstream_array* y,
                           const eigenstream_subset* subset, const char* options, eigenstream_array* values,
                           eigenstream_array* vectors, eigenstream_array* projected);

/* Conjugate gradients for a x = b, where b is a vector or has a column for each system, and `initial` may be NULL.
 * The matrix is in compressed rows, with both triangles; or it is `a` itself, such as a file, if `starts` is NULL.
 * Without convergence x is the last iterate, and the call returns EIGENSTREAM_CHECK_FAILED with "failed" above 0. */
int eigenstream_cg(eigenstream_context* context, const eigenstream_array* starts, const eigenstream_array* cols,
                   const eigenstream_array* a, const eigenstream_array* b, const eigenstream_array* initial,
                   const char* options, eigenstream_array* x);

#ifdef __cplusplus
}
#endif
#endif
