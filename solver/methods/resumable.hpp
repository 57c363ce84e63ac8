// Runs the direct method's stages step by step, saves their state between steps, and restores it.
#pragma once

#include "solver/state/solve.hpp"
#include "solver/to_band/dense_to_band.hpp"
#include "solver/vectors/slab_writer.hpp"
#include "solver/vectors/slabs.hpp"

namespace eigenstream {

/// Has every later checkpoint hold the fingerprint, and first reads it back if the load is behind the run.
void keep_fingerprint(Checkpointer& steps, Fingerprint& fingerprint);

/// Has every checkpoint hold the finished reflectors, and reads back the tree if there is one.
void keep_factors(Checkpointer& steps, Factorization& factors);

/// Each runs a stage to its end, from the checkpoint if that is in this stage.
void run_steps(Checkpointer& steps, DenseToBand& reduction);
void run_steps(Checkpointer& steps, BandChase& reduction, Phase phase);
void run_steps(Checkpointer& steps, SlabRounds& rounds, SlabWriter& writer, const Tree& tree);

}  // namespace eigenstream
