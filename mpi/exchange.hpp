// Questions and answers between ranks, from any thread, while MPI is called from one thread alone.
#pragma once

#include <functional>
#include <future>
#include <vector>

#include "ooc/comm/communicator.hpp"

namespace eigenstream {

using Message = std::vector<std::byte>;

/// Sends a question, shorter than 2³¹ bytes, to another of all the ranks. Any thread may ask, and must wait for the
/// answer.
using Ask = std::function<std::future<Message>(int rank, Message question)>;

/// Collective. On each rank that `works`, runs `work` on a new thread, with a stand-in for those ranks. Meanwhile the
/// calling thread carries its collectives and questions, and gives other ranks' questions to `answer`, which may not
/// throw. An exception from `work` is thrown on all ranks. `processes` is a World's or an adopted communicator.
void exchange_while(Communicator& processes, bool works, const std::function<Message(const Message&)>& answer,
                    const std::function<void(Communicator& team, const Ask& ask)>& work);

}  // namespace eigenstream
