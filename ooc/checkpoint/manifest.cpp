// The manifest is JSON, with a checksum over the compact form of its contents.
#include "ooc/checkpoint/manifest.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <nlohmann/json.hpp>

#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

using Json = nlohmann::json;

/// As text, because many JSON readers round integers beyond 2⁵³.
std::string hexadecimal(std::uint64_t checksum) { return fmt::format("{:016x}", checksum); }

std::string compact(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string checksum_of_contents(const Json& contents) {
  const std::string text = compact(contents);
  return hexadecimal(checksum_of(std::as_bytes(std::span(text))));
}

}  // namespace

std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string format_manifest(const Manifest& manifest) {
  Json contents = {{"job", manifest.job}, {"numbers", manifest.numbers}, {"pieces", Json::object()}};
  for (const auto& [name, piece] : manifest.pieces) {
    contents["pieces"][name] = {
        {"file", piece.file}, {"offset", piece.offset}, {"bytes", piece.bytes}, {"xxh3", hexadecimal(piece.checksum)}};
  }
  return compact({{"format_version", checkpoint_format_version},
                  {"xxh3", checksum_of_contents(contents)},
                  {"contents", contents}});
}

Manifest parse_manifest(const std::string& text, const std::string& directory) {
  try {
    const Json root = Json::parse(text);
    if (const auto version = root.at("format_version").get<Index>();
        version < 1 || version > checkpoint_format_version) {
      throw usage_error(
          fmt::format("the checkpoint in {} has format version {}, and this release reads versions 1 to {}", directory,
                      version, checkpoint_format_version),
          "resume with the release that wrote it, or add --force to start again");
    }
    const Json& contents = root.at("contents");
    if (root.at("xxh3") != checksum_of_contents(contents)) {
      refuse_damaged_checkpoint(directory, "its manifest does not match its checksum");
    }
    Manifest manifest{contents.at("job").get<JobIdentity>(), contents.at("numbers").get<CheckpointNumbers>()};
    for (const auto& [name, piece] : contents.at("pieces").items()) {
      manifest.pieces[name] = {piece.at("file").get<std::string>(), piece.at("offset").get<Index>(),
                               piece.at("bytes").get<Index>(),
                               std::stoull(piece.at("xxh3").get<std::string>(), nullptr, 16)};
    }
    return manifest;
  } catch (const Json::exception&) {
    refuse_damaged_checkpoint(directory, "its manifest cannot be read");
  }
}

void refuse_damaged_checkpoint(const std::string& directory, const std::string& damage) {
  throw usage_error(fmt::format("the checkpoint in {} is damaged: {}", directory, damage),
                    "restore it from a copy, or add --force to start again");
}

}  // namespace eigenstream
