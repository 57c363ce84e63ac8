// The names under which stages are planned, timed and reported.
#pragma once

namespace eigenstream::stage {

constexpr const char* survey = "survey";
constexpr const char* load = "load";
constexpr const char* factor = "factor";
constexpr const char* iterations = "iterations";
constexpr const char* tall_qr = "tall_qr";
constexpr const char* factor_overlap = "factor_overlap";
constexpr const char* reduce_overlap = "reduce_overlap";
constexpr const char* dense_to_band = "dense_to_band";
constexpr const char* narrow_band = "narrow_band";
constexpr const char* divide_and_conquer = "divide_and_conquer";
constexpr const char* back_narrow = "back_narrow";
constexpr const char* back_dense = "back_dense";
constexpr const char* back_overlap = "back_overlap";
constexpr const char* back_tall = "back_tall";
constexpr const char* project = "project";
constexpr const char* check_and_write = "check_and_write";
constexpr const char* vendor = "vendor";
constexpr const char* scalapack = "scalapack";
constexpr const char* verify = "verify";

// For an SVD if `singular`, and for an eigenproblem otherwise.
constexpr const char* chase(bool singular) { return singular ? "band_to_bidiagonal" : "band_to_tridiagonal"; }
constexpr const char* tree_vectors(bool singular) { return singular ? "bidiagonal_vectors" : "tridiagonal_vectors"; }
constexpr const char* back_chase(bool singular) { return singular ? "back_bidiagonal" : "back_tridiagonal"; }

}  // namespace eigenstream::stage
