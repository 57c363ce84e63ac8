#include "solver/tree/level_plan.hpp"

#include "solver/tree/tree_kernels.hpp"

namespace eigenstream {
namespace {

/// Cuts a sequence of rows of blocks into batches that fit the device.
class Batcher {
 public:
  explicit Batcher(const BatchLimits& limits) : limits_(limits), batches_(1) {}

  void start_pass(bool to_expansions) {
    to_expansions_ = to_expansions;
    pass_is_open_ = false;
  }

  void start_row(Range rows) {
    row_ = {.rows = rows};
    row_is_open_ = false;
  }

  void add_copy(Range rows) {
    start_row(rows);
    if (std::ssize(batches_.back().rows) == limits_.blocks) start_batch();
    open_row();
  }

  void add(Block block) {
    const Index height = padded_height(row_.rows);
    for (const Range source : split(block.source, std::min(block_height, limits_.entries / height))) {
      if (!has_room(block.kind, height * source.size())) start_batch();
      if (!row_is_open_) open_row();
      BlockBatch& batch = batches_.back();
      if (block.kind == Block::Kind::leaf) {
        batch.leaf_rows = {batch.blocks.empty() ? row_.rows.begin : batch.leaf_rows.begin, row_.rows.end};
      }
      block.source = source;
      block.rows = row_.rows;
      block.operand = batch.entries;
      batch.blocks.push_back(block);
      batch.entries += height * source.size();
      ++batch.rows.back().blocks.end;
    }
  }

  std::vector<BlockBatch> finish() { return std::move(batches_); }

 private:
  bool has_room(Block::Kind kind, Index entries) const {
    const BlockBatch& batch = batches_.back();
    if (batch.rows.empty()) return true;
    return batch.entries + entries <= limits_.entries &&
           std::max(std::ssize(batch.blocks), std::ssize(batch.rows)) < limits_.blocks &&
           (kind != Block::Kind::leaf || row_.rows.end - batch.leaf_rows.begin <= limits_.leaf_rows);
  }

  void start_batch() {
    batches_.emplace_back();
    row_.adds = row_is_open_;
    row_is_open_ = pass_is_open_ = false;
  }

  void open_row() {
    BlockBatch& batch = batches_.back();
    if (!pass_is_open_) batch.passes.push_back({Range{} + std::ssize(batch.rows), to_expansions_});
    row_.blocks = Range{} + std::ssize(batch.blocks);
    batch.rows.push_back(row_);
    ++batch.passes.back().rows.end;
    row_is_open_ = pass_is_open_ = true;
  }

  BatchLimits limits_;
  std::vector<BlockBatch> batches_;
  BlockRow row_;
  bool to_expansions_ = false;
  bool pass_is_open_ = false;
  bool row_is_open_ = false;
};

/// Consecutive undeflated rows of a node, as poles and as roots. It has two children or none.
struct Cluster {
  Range rows;
  Interval poles;
  Interval roots;  ///< the same but for its scale
  Index tier = 0;  ///< above its children's
  Index parent = -1;
  std::array<Index, 2> children{};
  std::vector<Index> near;  ///< the clusters whose roots meet its poles entry by entry
  std::vector<Index> far;   ///< and through their expansions
  bool sends = false;       ///< whether its roots have an expansion
  bool receives = false;    ///< and its poles
};

class MergePlanner {
 public:
  MergePlanner(const MergeLevel& level, Side side, Index nodes, const BatchLimits& limits)
      : level_(level), table_(level.table.view()), side_(side), nodes_(nodes), batcher_(limits) {
    // Interpolation from p nodes is off by 2/ρᵖ of an entry, where ρ + 1/ρ = 2 + 4·gap/width. These gaps make that
    // the unit roundoff or less, with 24 nodes in double precision and with 16 in single.
    least_gap_ = nodes == node_count<double> ? 0.75 : 0.4;
  }

  std::vector<BlockBatch> plan() {
    Index tiers = 0;
    for (const MergeNode& node : level_.nodes) {
      if (node.kept <= largest_dense_merge) continue;
      const Index top = add_cluster(Range{0, node.kept} + node.rows.begin, -1);
      pair_up(top, top);
      clusters_[top].sends = side_ == Side::left;
      tiers = std::max(tiers, clusters_[top].tier + 1);
    }
    for (Cluster& cluster : clusters_) {
      if (cluster.parent < 0) continue;
      cluster.sends |= clusters_[cluster.parent].sends;
      cluster.receives |= clusters_[cluster.parent].receives;
    }

    for (Index tier = 0; tier < tiers; ++tier) gather_roots(tier);
    for (Index tier = tiers; tier-- > 0;) spread_to_poles(tier);
    batcher_.start_pass(false);
    for (Index c = 0; c < std::ssize(clusters_); ++c) evaluate(c);
    for (const MergeNode& node : level_.nodes) add_plain_rows(node);
    return batcher_.finish();
  }

 private:
  using Kind = Block::Kind;

  bool squared() const { return side_ != Side::symmetric; }
  Range roots_expansion(Index c) const { return Range{0, nodes_} + c * nodes_; }
  Range poles_expansion(Index c) const { return roots_expansion(c + std::ssize(clusters_)); }

  /// Parents come before their children.
  Index add_cluster(Range rows, Index parent) {
    const Index c = std::ssize(clusters_);
    clusters_.emplace_back();
    const double low = table_(rows.begin, field::pole);
    const Interval interval{low, kernels::root_from(table_, side_, rows.end - 1, low), 0};
    Cluster cluster{.rows = rows, .poles = interval, .roots = interval, .parent = parent};
    const auto cover = [&](double pole_factor, double root_factor) {
      cluster.poles.scale = std::max(cluster.poles.scale, std::fabs(pole_factor));
      cluster.roots.scale = std::max(cluster.roots.scale, std::fabs(root_factor));
    };
    if (rows.size() > block_height) {
      const Index middle = rows.begin + ceil_div(rows.size(), 2 * block_height) * block_height;
      cluster.children = {add_cluster({rows.begin, middle}, c), add_cluster({middle, rows.end}, c)};
      for (const Index child : cluster.children) {
        cluster.tier = std::max(cluster.tier, clusters_[child].tier + 1);
        cover(clusters_[child].poles.scale, clusters_[child].roots.scale);
      }
    } else {
      for (Index i = rows.begin; i < rows.end; ++i) {
        cover(kernels::pole_factor(table_, side_, i), kernels::root_factor(table_, side_, i));
      }
    }
    for (double* scale : {&cluster.poles.scale, &cluster.roots.scale}) {
      *scale = std::ldexp(1.0, std::ilogb(std::max(*scale, std::numeric_limits<double>::min())));
    }
    clusters_[c] = std::move(cluster);
    return c;
  }

  bool apart(const Interval& a, const Interval& b) const {
    const double gap =
        std::max(pole_gap(squared(), a.low, b.low) - b.width, pole_gap(squared(), b.low, a.low) - a.width);
    return gap >= least_gap_ * std::max(a.width, b.width);
  }

  /// Covers the poles of one cluster and the roots of another with far and near pairs, by halving the wider.
  void pair_up(Index of_poles, Index of_roots) {
    Cluster& target = clusters_[of_poles];
    Cluster& source = clusters_[of_roots];
    if (apart(target.poles, source.roots)) {
      target.far.push_back(of_roots);
      target.receives = source.sends = true;
    } else if (target.tier == 0 && source.tier == 0) {
      target.near.push_back(of_roots);
    } else if (source.tier == 0 || (target.tier > 0 && target.poles.width > source.roots.width)) {
      for (const Index child : target.children) pair_up(child, of_roots);
    } else {
      for (const Index child : source.children) pair_up(of_poles, child);
    }
  }

  void gather_roots(Index tier) {
    batcher_.start_pass(true);
    for (Index c = 0; c < std::ssize(clusters_); ++c) {
      const Cluster& cluster = clusters_[c];
      if (cluster.tier != tier || !cluster.sends) continue;
      batcher_.start_row(roots_expansion(c));
      if (tier == 0) {
        batcher_.add({Kind::from_roots, cluster.rows, cluster.roots});
        continue;
      }
      for (const Index child : cluster.children) {
        batcher_.add({Kind::from_child, roots_expansion(child), cluster.roots, clusters_[child].roots});
      }
    }
  }

  void spread_to_poles(Index tier) {
    batcher_.start_pass(true);
    for (Index c = 0; c < std::ssize(clusters_); ++c) {
      const Cluster& cluster = clusters_[c];
      if (cluster.tier != tier || !cluster.receives) continue;
      batcher_.start_row(poles_expansion(c));
      if (const Index parent = cluster.parent; parent >= 0 && clusters_[parent].receives) {
        batcher_.add({Kind::from_parent, poles_expansion(parent), cluster.poles, clusters_[parent].poles});
      }
      for (const Index source : cluster.far) {
        batcher_.add({Kind::far, roots_expansion(source), cluster.poles, clusters_[source].roots});
      }
    }
  }

  /// The left vectors' row for the pole at zero is −cⱼ, with no quotient, so it sums the expansion of all the roots.
  void evaluate(Index c) {
    const Cluster& cluster = clusters_[c];
    Range rows = cluster.rows;
    if (side_ == Side::left && cluster.poles.low == 0) {
      if (cluster.parent < 0) {
        batcher_.start_row({rows.begin, rows.begin + 1});
        batcher_.add({Kind::to_zero_pole, roots_expansion(c), {}, cluster.roots});
      }
      ++rows.begin;
    }
    if (cluster.tier > 0) return;
    batcher_.start_row(rows);
    if (cluster.receives) batcher_.add({Kind::to_poles, poles_expansion(c), {}, cluster.poles});
    for (const Index source : cluster.near) batcher_.add({Kind::near, clusters_[source].rows});
  }

  void add_plain_rows(const MergeNode& node) {
    const Range kept = Range{0, node.kept} + node.rows.begin;
    for (const Range rows : split(node.kept <= largest_dense_merge ? kept : Range{}, block_height)) {
      batcher_.start_row(rows);
      batcher_.add({Kind::near, kept});
    }
    for (const Range rows : split({kept.end, node.rows.end}, block_height)) batcher_.add_copy(rows);
  }

  const MergeLevel& level_;
  View<const double> table_;
  Side side_;
  Index nodes_;
  double least_gap_;  ///< between two clusters that are apart, over the wider's width
  Batcher batcher_;
  std::vector<Cluster> clusters_;
};

}  // namespace

Index expansion_rows(Index n, Index nodes) {
  if (ceil_div(n, 2) <= largest_dense_merge) return 0;
  // A node with m poles has 2·⌈m/64⌉ − 1 clusters, and a cluster has two expansions.
  return 2 * nodes * (ceil_div(2 * n, block_height) + n / largest_dense_merge);
}

std::vector<BlockBatch> plan_merges(const MergeLevel& level, Side side, Index nodes, const BatchLimits& limits) {
  return MergePlanner(level, side, nodes, limits).plan();
}

std::vector<BlockBatch> plan_leaves(std::span<const Range> leaves, const BatchLimits& limits) {
  Batcher batcher(limits);
  for (const Range leaf : leaves) {
    for (const Range rows : split(leaf, block_height)) {
      batcher.start_row(rows);
      batcher.add({.kind = Block::Kind::leaf, .source = leaf, .leaf_begin = leaf.begin});
    }
  }
  return batcher.finish();
}

std::vector<Range> rotation_chains(const MergeLevel& level, Side side) {
  const Matrix<double>& table = level.table;
  std::vector<Range> chains;
  for (const MergeNode& node : level.nodes) {
    // The rotation that joins the children's null vectors comes first, and is of the right vectors alone.
    const Index first = node.rows.begin + (side == Side::left && node.rows.end < table.rows() ? 1 : 0);
    for (Index r = first; r < node.rows.begin + node.rotations; ++r) {
      if (r == first || table(r, field::rotation_first) != table(r - 1, field::rotation_second))
        chains.push_back({r, r});
      ++chains.back().end;
    }
  }
  return chains;
}

}  // namespace eigenstream
