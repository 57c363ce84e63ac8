// What the tests share: the processes they run on, alone or under mpirun, errors, and a directory.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <string_view>

#include "mpi/world.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {

inline Communicator& processes() {
  static World world;
  return world.processes();
}

/// What `work` throws, or an error with the code `ok`.
inline Error error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error;
  }
  return {ExitCode::ok, "nothing was thrown"};
}

inline testing::AssertionResult says(const Error& error, std::string_view text) {
  return testing::AssertionResult(std::string_view(error.what()).find(text) != std::string_view::npos) << error.what();
}

/// An empty directory for each test.
class InDirectory : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(directory); }
  void TearDown() override { std::filesystem::remove_all(directory); }

  const std::filesystem::path directory = testing::TempDir() + "eigenstream-ranks-" + std::to_string(::getpid());
};

}  // namespace eigenstream
