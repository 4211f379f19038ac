#include "rtl/cycles/replay.hpp"

#include "rtl/cycles/sequencer_port.hpp"

namespace zl_sim {
namespace {

// From a write to the earliest read: a register slice lies on each side of the FIFO.
constexpr uint64_t LINK_CYCLES = 5;

constexpr uint64_t NEVER = UINT64_MAX;

void use_once(uint64_t &last_use, uint64_t now) {
    if (last_use == now) {
        fail("a pipelined loop uses a stream or the port twice in a trip: the model can't time it");
    }
    last_use = now;
}

class Channel {
public:
    explicit Channel(uint32_t depth) : depth_(depth) {}

    bool can_read(uint64_t now) const { return !words_.empty() && words_.front() <= now; }
    bool can_write(uint64_t now) const {
        return words_.size() + (last_read_ == now ? 1 : 0) < depth_;
    }
    void write(uint64_t now) {
        use_once(last_write_, now);
        words_.push_back(now + LINK_CYCLES);
    }

    void read(uint64_t now) {
        use_once(last_read_, now);
        words_.pop_front();
    }

private:
    uint32_t depth_;
    uint64_t last_read_ = NEVER;
    uint64_t last_write_ = NEVER;
    std::deque<uint64_t> words_; // when each can be read
};

// Offers the engine the traffic's words in order, and checks its answers.
class Driver {
public:
    Driver(const Traffic &traffic, const Beat *ddr) : traffic_(traffic), ddr_(ddr) {}

    const Moved &step(const bool open[LINKS], MemoryModel &memory) {
        const Offer offer = {next(traffic_.fetches, FETCH, open), next(traffic_.jobs, JOB, open),
                             next(traffic_.activations, ACTIVATION, open), open[RESULT]};
        const Moved &moved = engine_.step(offer, memory, ddr_);
        sent_[FETCH] += moved.fetch ? 1 : 0;
        sent_[JOB] += moved.job ? 1 : 0;
        sent_[ACTIVATION] += moved.activation ? 1 : 0;
        if (moved.result) {
            results_.add(moved.result_word);
        }
        still_cycles_ = moved.state == TAKES_WORD || moved.result ? 0 : still_cycles_ + 1;
        if (still_cycles_ > HANG_CYCLES) {
            fail("deadlock in job %zu, after %zu results", sent_[JOB], size_t{results_.words});
        }
        return moved;
    }

    // The engine may rightly stand for long while the sequencer works, as it does on a state.
    void note_progress() { still_cycles_ = 0; }

    bool is_done() const { return results_.words == traffic_.results.words; }

    void check() const {
        if (!(results_ == traffic_.results)) {
            fail("the RTL engine's answers differ from the HLS engine's");
        }
    }

private:
    template <typename T>
    const T *next(const std::vector<T> &words, Link link, const bool open[LINKS]) const {
        return open[link] && sent_[link] < words.size() ? &words[sent_[link]] : nullptr;
    }

    const Traffic &traffic_;
    const Beat *ddr_;
    VerilatedEngine engine_;
    size_t sent_[LINKS] = {};
    Digest results_;
    uint64_t still_cycles_ = 0;
};

class Replay {
public:
    Replay(const Trace &trace, const Beat *ddr, MemoryTiming timing)
        : trace_(trace), memory_(timing), port_(memory_), driver_(trace.traffic, ddr),
          next_(trace.events.data()) {}

    Profile run() {
        site_ = &profile_.sites[0];
        while (!ended_) {
            const uint64_t beats_before = memory_.beats_moved();
            const Moved &moved = step_engine();
            port_.step();
            step_sequencer();
            count(moved, memory_.beats_moved() - beats_before);
        }
        driver_.check();
        return std::move(profile_);
    }

private:
    const Moved &step_engine() {
        const uint64_t now = memory_.now() + 1;
        bool open[LINKS];
        for (uint32_t link = 0; link < LINKS; link++) {
            const Channel &channel = channels_[link];
            open[link] = link < RESULT ? channel.can_read(now) : channel.can_write(now);
        }
        const Moved &moved = driver_.step(open, memory_);
        const bool used[LINKS] = {moved.fetch, moved.job, moved.activation, moved.result};
        for (uint32_t link = 0; link < LINKS; link++) {
            if (used[link]) {
                link < RESULT ? channels_[link].read(now) : channels_[link].write(now);
            }
        }
        return moved;
    }

    // Like Vitis's default pipeline, a loop stops in all its stages if one of them must wait. One
    // that flushes, as some of ours ask for, can only be earlier.
    void step_sequencer() {
        const Event *end = next_;
        for (bool last = false; !last && end->cycle == cycle_; end++) {
            if (!is_ready(*end)) {
                return;
            }
            last = end->action == Action::END;
        }
        for (; next_ != end; next_++) {
            ended_ = next_->action == Action::END;
            perform(*next_);
        }
        cycle_++;
        driver_.note_progress();
    }

    bool is_ready(const Event &event) const {
        switch (event.action) {
        case Action::READ:
            return channels_[event.subject].can_read(memory_.now());
        case Action::WRITE:
            return channels_[event.subject].can_write(memory_.now());
        case Action::TAKE_BEAT:
            return port_.has_beat();
        case Action::AWAIT_RESPONSE:
            return port_.has_response();
        default:
            return true;
        }
    }

    void perform(const Event &event) {
        const uint32_t subject = event.subject;
        switch (event.action) {
        case Action::READ:
            return channels_[subject].read(memory_.now());
        case Action::WRITE:
            return channels_[subject].write(memory_.now());
        case Action::REQUEST_BEATS:
            return port_.request(trace_.bursts[subject]);
        case Action::TAKE_BEAT:
            use_once(last_beat_, memory_.now());
            return port_.take_beat();
        case Action::SEND_BEATS:
            return port_.send(trace_.bursts[subject]);
        case Action::AWAIT_RESPONSE:
            return port_.take_response();
        case Action::ENTER_SITE:
            site_ = &profile_.sites[subject];
            site_->subject = subject;
            return;
        case Action::ENTER_STAGE:
            return profile_.stages.push_back({subject});
        default:
            return;
        }
    }

    void count(const Moved &moved, uint64_t beats) {
        if ((memory_.now() - 1) % SAMPLE_CYCLES == 0) {
            profile_.samples.emplace_back();
        }
        if (profile_.stages.empty()) {
            profile_.stages.emplace_back();
        }
        buffered_ += moved.beats;
        buffered_ -= moved.state == TAKES_WORD ? ZL_PORTS : 0;
        for (Tally *tally : {&profile_.stages.back(), &profile_.samples.back(), site_}) {
            tally->states[moved.state]++;
            tally->beats += beats;
            tally->buffered += buffered_;
        }
    }

    const Trace &trace_;
    MemoryModel memory_;
    SequencerPort port_;
    Driver driver_;
    // In the order of Link.
    Channel channels_[LINKS] = {Channel(ZL_FETCH_FIFO_DEPTH), Channel(ZL_JOB_FIFO_DEPTH),
                                Channel(ZL_ACTIVATION_FIFO_DEPTH), Channel(ZL_RESULT_FIFO_DEPTH)};
    const Event *next_;
    uint32_t cycle_ = 0; // of the sequencer's own schedule
    bool ended_ = false;
    Profile profile_;
    Tally *site_ = nullptr;
    uint64_t buffered_ = 0;
    uint64_t last_beat_ = NEVER;
};

} // namespace

Profile replay(const Trace &trace, const Beat *ddr, MemoryTiming timing) {
    return Replay(trace, ddr, timing).run();
}

uint64_t run_back_to_back(const Traffic &traffic, const Beat *ddr, MemoryTiming timing) {
    constexpr bool ALL_OPEN[LINKS] = {true, true, true, true};
    MemoryModel memory(timing);
    Driver driver(traffic, ddr);
    while (!driver.is_done()) {
        driver.step(ALL_OPEN, memory);
    }
    driver.check();
    return memory.now();
}

} // namespace zl_sim
