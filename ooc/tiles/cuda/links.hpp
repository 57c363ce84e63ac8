// What the links need of CUDA.
#pragma once

#include "ooc/tiles/link.hpp"

namespace eigenstream::cuda {

/// On the queue's card, which is this thread's, outside the arena.
std::shared_ptr<std::byte> allocate_mailbox(Queue& queue, Index bytes);

/// Lets copies from another card of this process bypass the host, if the two are connected.
void reach_card(Queue& queue, int other);

/// Collective.
std::unique_ptr<Link> make_nccl_link(Context& context);

}  // namespace eigenstream::cuda
