add_library(eigenstream_solver STATIC
  algebra.cpp back_transform.cpp band_chase.cpp check.cpp column_blocks.cpp dense.cpp dense_to_band.cpp direct.cpp
  entries.cpp final_chase.cpp hermitian_reader.cpp hermitian_to_band.cpp load.cpp merge.cpp methods.cpp narrow_band.cpp
  one_stage.cpp panel.cpp phases.cpp pinned_reader.cpp prepare.cpp scalapack.cpp slab_writer.cpp slabs.cpp spectrum.cpp
  tiled_matrix.cpp tree.cpp tree_vectors.cpp vendor.cpp verify.cpp verify_extreme.cpp
  cost_model.cpp estimate.cpp estimate_direct.cpp footprint.cpp plan.cpp rehearsal.cpp sizing.cpp
  checkpointer.cpp checkpoints.cpp resumable.cpp saved_matrix.cpp written_vectors.cpp
  iterative/iterative.cpp iterative/krylov.cpp iterative/search.cpp
  overlap/factor.cpp overlap/passes.cpp overlap/scaling.cpp overlap/series.cpp overlap/shifts.cpp
  overlap/standard_form.cpp overlap/threshold.cpp
  svd/bidiagonal_merge.cpp svd/centered.cpp svd/general_reader.cpp svd/general_to_band.cpp svd/tall.cpp svd/tall_qr.cpp
  svd/field.cpp svd/row_mask.cpp svd/verify.cpp
  cpu/fused_chains.cpp cpu/panel.cpp cpu/sweeps.cpp)
target_link_libraries(eigenstream_solver PUBLIC eigenstream_mpi)

if(EIGENSTREAM_HAS_CUDA)
  target_sources(eigenstream_solver PRIVATE cuda/fused_chains.cu cuda/libraries.cpp cuda/one_stage.cu cuda/panel.cu
                                            cuda/portable.cu cuda/sweeps.cu cuda/thin_chains.cu)
endif()
