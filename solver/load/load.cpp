#include "solver/load/load.hpp"

#include <utility>

#include "ooc/tiles/collectives.hpp"
#include "ooc/tiles/transfer.hpp"
#include "solver/form/cost.hpp"
#include "solver/form/form_tiles.hpp"
#include "solver/load/general_reader.hpp"
#include "solver/load/hermitian_reader.hpp"
#include "solver/load/pinned_reader.hpp"

namespace eigenstream {
namespace {

/// Enough for the copies to run at the link's speed.
constexpr Index most_mirrored = Index{1} << 21;

class Loader {
 public:
  Loader(Context& context, const ProblemSize& problem, bool probing, TiledMatrix& matrix)
      : context_(context),
        matrix_(matrix),
        buffers_(context, problem),
        sides_(probing ? problem.sides() : std::vector<Side>{}) {
    for (const Side side : sides_) fill_random(context, context.compute(), x(side), probe_seed(side));
  }

  void read(const ReadBlock& reader) {
    pass(Access::overwrite, std::exchange(share_, 0), [&](Queue& queue, Range rows, Range cols, AnyView block) {
      read_pieces_to_device(context_, queue, block,
                            [&](Index i, Index j, AnyView piece) { reader(rows.begin + i, cols.begin + j, piece); });
    });
  }

  /// Collective. Nothing if the input is for the host's readers.
  std::optional<Invariants> fetch(const Source& input, const ProblemSize& problem, Triangle triangle) {
    const Index widest = matrix_.strips.empty() ? 1 : matrix_.strips.front().cols.size();
    const Index strip = matrix_.strips.empty() ? 0 : matrix_.strips.front().tile.use(Access::read).bytes;
    const Index spare = context_.scheduler().cache_bytes() - strip - measure<SurveyBuffers>(problem);
    const Index mirror_entries = std::min({spare / 4 / size_of(problem.type), most_mirrored, widest * problem.n});
    const bool able =
        PinnedReader::takes(context_, input, problem) && mirror_entries >= widest && spare >= 4 * arena_alignment;
    if (context_.workers().max(able ? 0 : 1) != 0) return std::nullopt;

    const Allocated<SurveyBuffers> buffers(context_, problem, matrix_.hermitian ? mirror_entries : 0);
    PinnedReader reader(context_, context_.compute(), input, matrix_.hermitian ? std::optional(triangle) : std::nullopt,
                        buffers);
    pass(Access::overwrite, std::exchange(share_, 0),
         [&](Queue& /*queue*/, Range rows, Range cols, AnyView block) { reader.read(rows.begin, cols.begin, block); });
    return reader.finish();
  }

  /// Collective. The tiles are made with their scale.
  Fingerprint form(const Source& input, ScalarType type) {
    clear_images();
    return fingerprint_of(form_tiles(context_, input, type, matrix_, std::bind_front(&Loader::add_images, this)));
  }

  Fingerprint finish(const Invariants& invariants) const {
    if (invariants.scale != 1) {
      pass(Access::update, 0, [&](Queue& queue, Range /*rows*/, Range /*cols*/, AnyView block) {
        copy(queue, block, block, invariants.scale);
      });
    }
    return fingerprint_of(invariants);
  }

 private:
  Fingerprint fingerprint_of(const Invariants& invariants) const {
    for (const Side side : sides_) sum_over_workers(context_, image(side));
    if (sides_.size() == 1 && !matrix_.hermitian) {
      const Side side = sides_.front();
      matrix_.multiply(context_, side == Side::left ? Op::plain : Op::adjoint, image(side), y(side));
    }
    Fingerprint fingerprint{invariants};
    for (const Side side : sides_) {
      const AnyView probes = buffers_.probes[side];
      fingerprint.probes[side] = AnyMatrix(probes.rows, probes.cols, probes.type);
      context_.get(probes, fingerprint.probes[side].view());
    }
    return fingerprint;
  }

  AnyView x(Side side) const { return buffers_.probes[side].col_range(probe_block(0)); }
  AnyView y(Side side) const { return buffers_.probes[side].col_range(probe_block(1)); }

  /// Where the matrix takes the side's X.
  AnyView image(Side side) const { return y(side == Side::right ? Side::left : Side::right); }

  void clear_images() const {
    for (const Side side : sides_) fill_zero(context_.compute(), image(side));
  }

  void add_images(Queue& queue, Range rows, Range cols, AnyView block) const {
    for (const Side side : sides_)
      matrix_.add_product(queue, side == Side::left ? Op::adjoint : Op::plain, rows, cols, block, x(side), image(side));
  }

  void pass(Access access, double share, const BlockWork& prepare) const {
    clear_images();
    const auto work = [&](Queue& queue, Range rows, Range cols, AnyView block) {
      prepare(queue, rows, cols, block);
      add_images(queue, rows, cols, block);
    };
    matrix_.sweep(context_, {}, access, work, share);
  }

  Context& context_;
  TiledMatrix& matrix_;
  Allocated<LoadBuffers> buffers_;
  std::vector<Side> sides_;
  double share_ = 1;  ///< of the progress, which only the first reading reports
};

/// Values alone, and an iteration's residuals, would not show an error in forming, so it is always checked.
Fingerprint load_formed(Context& context, const Source& input, ProblemSize problem, bool probing, TiledMatrix& matrix) {
  const bool kept = probing && problem.vectors > 0;
  problem.vectors = 1;
  Fingerprint fingerprint = Loader(context, problem, true, matrix).form(input, problem.type);
  take_probes_from_data(context, input, fingerprint);
  if (!kept) fingerprint.probes = {};
  return fingerprint;
}

}  // namespace

Index load_bytes(const ProblemSize& problem, Index tile) {
  return measure<LoadBuffers>(problem) + least_forming_bytes(problem, tile);
}

Fingerprint load_matrix(Context& context, const Source& input, const ProblemSize& problem, Triangle triangle,
                        bool probing, TiledMatrix& matrix) {
  if (as_formed(input) != nullptr) return load_formed(context, input, problem, probing, matrix);
  Loader loader(context, problem, probing, matrix);
  if (const auto invariants = loader.fetch(input, problem, triangle)) return loader.finish(*invariants);
  if (problem.singular()) {
    GeneralReader reader(input, is_wide(input.info()));
    loader.read([&](Index row, Index col, AnyView piece) { reader.read_piece(row, col, piece); });
    return loader.finish(reader.finish(context.workers(), problem.type));
  }
  HermitianReader reader(input, triangle, problem.type);
  loader.read([&](Index row, Index col, AnyView piece) { reader.read_piece(row, col, piece); });
  return loader.finish(reader.finish(context.workers()));
}

void keep_fingerprint(Solve& solve, Fingerprint& fingerprint) {
  const ProblemSize& problem = solve.problem;
  if (!solve.runs(Phase::factor_overlap)) {
    fingerprint.invariants = solve.read<Invariants>("invariants");
    if (problem.generalized) fingerprint.pencil = solve.read<Pencil>("pencil");
    for (const Side side : {Side::right, Side::left}) {
      fingerprint.probes[side] = solve.read_matrix(sided("probes", side), problem.length(side));
    }
  }
  solve.also_save([&] {
    solve.put("invariants", fingerprint.invariants);
    if (problem.generalized) solve.put("pencil", fingerprint.pencil);
    for (const Side side : {Side::right, Side::left}) {
      if (!fingerprint.probes[side].empty()) solve.put_once(sided("probes", side), fingerprint.probes[side].bytes());
    }
  });
}

}  // namespace eigenstream
