// DLPack's description of a tensor, in the layout that a capsule named "dltensor" holds.
#pragma once

#include <cstdint>

namespace eigenstream::dlpack {

constexpr const char* capsule_name = "dltensor";

constexpr std::int32_t host = 1;
constexpr std::int32_t cuda = 2;
constexpr std::int32_t pinned_host = 3;
constexpr std::int32_t cuda_managed = 13;

/// NumPy's letter for each type code, or a space if it has no such type.
constexpr const char* kinds = "iuf  cb";

struct Tensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t dimensions;
  std::uint8_t type_code;
  std::uint8_t bits;
  std::uint16_t lanes;
  std::int64_t* shape;
  std::int64_t* strides;  ///< in entries; null for C order with no gaps
  std::uint64_t byte_offset;
  void* manager;
  void (*deleter)(Tensor*);  ///< called once, by whoever has taken the tensor, on any thread
};

}  // namespace eigenstream::dlpack
