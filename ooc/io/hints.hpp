// The file formats, and what a user says of a file where the file does not say it itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ooc/io/layout.hpp"

namespace eigenstream {

enum class Format : std::uint8_t { npy, mtx, raw, fortran, gcta, plink, hdf5, mat, text, netcdf, npz, triplets, bed };

/// Whatever is left empty is found from the file, or asked for.
struct Hints {
  std::optional<Format> format;
  bool flatten = false;                ///< an array of any dimensions is one column, in the order of numpy.ravel
  std::optional<bool> count_last;      ///< of a stack: the last axis counts its items, and not the first
  std::optional<Index> snapshot_axis;  ///< each index along it is one column; a negative one counts from the last
  std::string variable;                ///< for an input that does not name one, as FILE:/NAME does

  std::vector<Index> shape;  ///< raw and Fortran files: the array's dimensions
  std::optional<Element> element;
  std::optional<Order> order;
  std::optional<Index> offset;
  Part packed = Part::whole;  ///< these and text

  std::optional<char> delimiter;  ///< text: a space stands for any run of spaces and tabs
  std::optional<char> decimal_point;
  std::optional<Index> header_lines;
  std::optional<Index> label_columns;
};

}  // namespace eigenstream
