#include "mpi/claim.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <random>
#include <thread>
#include <utility>

#include "mpi/shares.hpp"
#include "ooc/core/out_of_memory.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

/// Below this the transfer buffers shrink, and a card's context is twice as large anyway.
constexpr Index least_claim = 256 * mebibyte;

/// A plan that takes this much longer than another counts as equally fast.
constexpr double equal_speed = 1.02;

/// With room for gaps between tiles, and for the second plan of a solver that has seen the matrix. In steps, so that
/// similar jobs can use one another's devices.
Index with_margin(Index bytes) {
  return std::max(least_claim, round_up(bytes + bytes / 3 + 32 * mebibyte, 64 * mebibyte));
}

struct Offer {
  Index bytes = 0;
  double seconds = HUGE_VAL;  ///< infinite if no plan fits

  bool fits() const { return std::isfinite(seconds); }
};

/// Plans under various budgets, with the same outcome on every process.
class Sizer {
 public:
  Sizer(Communicator& processes, const PlanForBudget& plan) : processes_(processes), plan_(plan) {}

  Demand demand(Index budget) {
    std::array mine{0.0, HUGE_VAL};
    planned_.reset();
    try {
      const Demand found = plan_(budget);
      mine = {static_cast<double>(found.device_bytes), found.seconds};
    } catch (const Error& error) {
      if (error.code() != ExitCode::usage) throw;
    }
    processes_.all_reduce(std::span<double>(mine), Reduction::max);
    if (std::isfinite(mine[1])) planned_ = budget;
    return {static_cast<Index>(mine[0]), mine[1]};
  }

  /// The least budget that is as fast as `ceiling`. One that is `held` already is tried first, if it is enough.
  Offer least_within(Index ceiling, Index held = 0) {
    const Demand best = demand(ceiling);
    if (!std::isfinite(best.seconds)) return {ceiling};
    for (Index bytes = std::max(held, with_margin(best.device_bytes)); bytes < ceiling; bytes *= 2) {
      if (demand(bytes).seconds <= equal_speed * best.seconds) return {bytes, best.seconds};
    }
    return {ceiling, best.seconds};
  }

  /// A budget that the user gave is taken whole.
  Offer first_offer(const Placement& placement, Index held) {
    const Index ceiling = placement.smallest.device_bytes;
    return placement.default_budget ? least_within(ceiling, held) : Offer{ceiling, demand(ceiling).seconds};
  }

  /// Makes the plan for this budget the last one, or throws its refusal.
  Index settle(Index budget) {
    if (planned_ != budget) plan_(budget);
    planned_ = budget;
    return budget;
  }

 private:
  Communicator& processes_;
  const PlanForBudget& plan_;
  std::optional<Index> planned_;
};

class DeviceClaim {
 public:
  DeviceClaim(Communicator& processes, const Placement& placement, const Claimant& claimant, const MachineProbe& probe)
      : processes_(processes),
        placement_(placement),
        claimant_(claimant),
        probe_(probe),
        sizer_(processes, claimant.plan),
        on_cards_(placement.smallest.kind == DeviceKind::cuda),
        most_(std::max(placement.smallest.device_bytes, placement.uncrowded_device_bytes)) {}

  Index claim() {
    const Index held = least_of_all(claimant_.held);
    const Offer first = sizer_.first_offer(placement_, held);
    if (first.fits() && take(first.bytes, placement_.smallest.device_bytes, first.bytes != held)) return first.bytes;
    const double ideal = sizer_.demand(most_).seconds;
    // If not even an empty card would do, the plan says why.
    return std::isfinite(ideal) ? claim_in_crowd(ideal) : insist(first.bytes);
  }

 private:
  /// Waits no longer than a slower plan would lose, so that a job takes at most twice the time of the better choice.
  Index claim_in_crowd(double ideal) {
    const auto start = std::chrono::steady_clock::now();
    std::minstd_rand random(std::random_device{}());
    std::optional<Index> planned_room;
    for (Offer offer;;) {
      claimant_.release();
      processes_.barrier();
      const Index room = std::min(most_, least_of_all(room_now()));
      if (std::exchange(planned_room, room) != room) offer = modest_offer(room, ideal);
      const double waited =
          processes_.max(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      if (!on_cards_ || waited >= claimant_.patience) return insist(offer.bytes);
      if (offer.seconds <= equal_speed * ideal + waited && take(offer.bytes, room, true)) return offer.bytes;
      claimant_.release();
      claimant_.waiting(room);
      // At random, so that jobs that have collided do not do so again.
      std::this_thread::sleep_for(std::chrono::milliseconds(std::uniform_int_distribution(20, 200)(random)));
    }
  }

  /// A job that cannot have all that it wants of a crowded card leaves half of the rest to the others.
  Offer modest_offer(Index room, double ideal) {
    const Offer whole = sizer_.least_within(room);
    if (whole.seconds <= equal_speed * ideal || room > most_ / 2) return whole;
    const Offer half = sizer_.least_within(room / 2);
    return half.fits() ? half : whole;
  }

  /// Whether every worker got `bytes` of a `room`, and new ones left their cards enough for the libraries.
  bool take(Index bytes, Index room, bool is_new) {
    bool taken = true;
    try {
      equip_all(bytes);
    } catch (const OutOfMemory&) {
      taken = false;
    }
    for (const Resources& worker : placement_.workers) {
      if (taken && on_cards_ && is_new) taken = probe_.free_gpu_bytes(worker.gpu) >= card_headroom(room - bytes);
    }
    if (processes_.max(taken ? 0 : 1) > 0) return false;
    sizer_.settle(bytes);
    return true;
  }

  Index insist(Index bytes) {
    try {
      sizer_.settle(bytes);
    } catch (const Error& error) {
      if (bytes >= most_ || !std::isfinite(sizer_.demand(most_).seconds)) throw;
      throw OutOfMemory(error.what(), "too little memory is free for that now, so try again when there is more");
    }
    equip_all(bytes);
    return bytes;
  }

  void equip_all(Index bytes) const {
    for (int i = 0; i < std::ssize(placement_.workers); ++i) claimant_.equip(i, bytes);
  }

  Index room_now() const {
    if (!on_cards_) {
      const Index workers = std::ssize(placement_.workers);
      return share_of_address_space(probe_.process(), narrow(placement_.smallest.threads * workers)) / 2 / workers;
    }
    Index room = most_;
    for (const Resources& worker : placement_.workers) {
      room = std::min(room, share_of_card_memory(probe_.free_gpu_bytes(worker.gpu), placement_.workers_per_card));
    }
    return room;
  }

  Index least_of_all(Index mine) { return static_cast<Index>(-processes_.max(-static_cast<double>(mine))); }

  Communicator& processes_;
  const Placement& placement_;
  const Claimant& claimant_;
  const MachineProbe& probe_;
  Sizer sizer_;
  bool on_cards_;
  Index most_;  ///< the budget on an empty card
};

}  // namespace

Index plan_within(Communicator& processes, const Placement& placement, const PlanForBudget& plan) {
  Sizer sizer(processes, plan);
  const Offer first = sizer.first_offer(placement, 0);
  // A run would wait for room, so a card that is full just now is no fault of the job.
  const bool crowded = !first.fits() && placement.uncrowded_device_bytes > first.bytes;
  return sizer.settle(crowded ? sizer.least_within(placement.uncrowded_device_bytes).bytes : first.bytes);
}

Index claim_devices(Communicator& processes, const Placement& placement, const Claimant& claimant,
                    const MachineProbe& probe) {
  return DeviceClaim(processes, placement, claimant, probe).claim();
}

PlanForBudget adaptable(double wanted, Index least) {
  return [=](Index budget) {
    const auto bytes = static_cast<Index>(std::min(wanted + least_claim, static_cast<double>(budget)));
    return Demand{bytes, budget >= least + least_claim / 2 ? 0 : HUGE_VAL};
  };
}

}  // namespace eigenstream
