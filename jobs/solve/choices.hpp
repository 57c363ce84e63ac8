// The names of the options' choices. Those of file formats and of cg stand beside their enumerations.
#pragma once

#include "batch/options.hpp"
#include "ooc/core/choices.hpp"
#include "solver/eig.hpp"
#include "solver/load/centered.hpp"

namespace eigenstream {

/// For Verify and for batch::Verify.
template <class Check>
inline constexpr Choices<Check> verify_choices{{"probe", Check::probe}, {"full", Check::full}, {"none", Check::none}};

inline constexpr Choices<Method> method_choices{{"auto", Method::automatic},      {"direct", Method::direct},
                                                {"iterative", Method::iterative}, {"vendor", Method::vendor},
                                                {"sparse", Method::sparse},       {"scalapack", Method::scalapack}};

/// Without ScaLAPACK, which is for the program's eig alone: it would start MPI in a library's caller.
constexpr std::string_view common_method_names =
    method_choices.names().substr(0, method_choices.names().find("|scalapack"));

constexpr std::string_view svd_method_names = common_method_names.substr(0, common_method_names.find("|sparse"));

inline constexpr Choices<batch::Method> batch_method_choices{{"auto", batch::Method::automatic},
                                                             {"direct", batch::Method::direct},
                                                             {"portable", batch::Method::portable},
                                                             {"vendor", batch::Method::vendor}};

enum class Precision : std::uint8_t { single, twofold, mixed };
inline constexpr Choices<Precision> precision_choices{{"single", Precision::single}, {"double", Precision::twofold}};
inline constexpr Choices<Precision> mixed_precision_choices{
    {"single", Precision::single}, {"double", Precision::twofold}, {"mixed", Precision::mixed}};

/// For Triangle and for Part.
template <class Half>
inline constexpr Choices<Half> triangle_choices{{"lower", Half::lower}, {"upper", Half::upper}};

inline constexpr Choices<CenteredSource::Center> center_choices{{"rows", CenteredSource::Center::rows},
                                                                {"columns", CenteredSource::Center::columns}};

inline constexpr Choices<std::optional<DeviceKind>> device_choices{
    {"auto", std::nullopt}, {"cuda", DeviceKind::cuda}, {"cpu", DeviceKind::cpu}};
inline constexpr Choices<bool> emulation_choices{{"native", false}, {"emulated", true}};
inline constexpr Choices<std::optional<Transport>> transport_choices{
    {"auto", std::nullopt}, {"threads", Transport::threads}, {"nccl", Transport::nccl}, {"mpi", Transport::mpi}};
inline constexpr Choices<Transport> transport_names{
    {"none", Transport::none}, {"threads", Transport::threads}, {"nccl", Transport::nccl}, {"mpi", Transport::mpi}};

inline constexpr Choices<Order> order_choices{{"C", Order::row_major}, {"F", Order::column_major}};
inline constexpr Choices<bool> count_last_choices{{"first", false}, {"last", true}};
inline constexpr Choices<char> delimiter_choices{
    {"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"space", ' '}, {"pipe", '|'}};
inline constexpr Choices<char> decimal_choices{{"point", '.'}, {"comma", ','}};

}  // namespace eigenstream
