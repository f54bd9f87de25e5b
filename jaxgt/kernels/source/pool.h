// The twins of agents/thesis/pool.py and tester.py.

constexpr int FIRST_INPUT = TRACES + IMPRINTS, BIAS_ROW = FIRST_INPUT + INPUTS, ROWS = BIAS_ROW + 1;
constexpr int TOP = 0x7FFFFFFF, OLDEST = TOP - 1;
using Rows = float[places(ROWS)];

// The low bits that a ticket gives to its position, so that the largest ticket names its winner.
constexpr int position_bits(int size) { return size <= 1 ? 0 : 2 * position_bits((size + 1) / 2) + 1; }

// Where one pool's fields lie in a run's words.
struct PoolWords { int reach, holes, median, cutoff, utility, age, dependants; };

// The slots that are rows [BEGIN, END). A `slot` counts from BEGIN, and a `row` from 0.
template <int BEGIN, int END> struct Pool {
    static constexpr int SIZE = END - BEGIN;
    using Ints = int[places(END)];
    int reach, holes[REMOVE_PER_ROUND];
    float median, cutoff;
    int capacity, num_exposed;

    INLINE void set_limits(float wanted, float protection) {
        capacity = greater(int(lesser(greater(wanted, 0.0f), float(SIZE)) + 0.5f), reach);
        num_exposed = lesser(int(ceilf(fmaf(1 - protection, float(capacity), -1e-3f))), capacity);
    }

    INLINE int num_live() const {
        int count = reach;
        UNROLL for (int hole : holes) count -= hole != NONE;
        return count;
    }

    INLINE bool has_room() const { return num_live() < capacity; }

    INLINE int nth_live_row(int rank) const {
        int slot = rank;
        UNROLL for (int pass = 0; pass < REMOVE_PER_ROUND; ++pass) {
            int passed = 0;
            UNROLL for (int hole : holes) passed += hole != NONE && hole <= slot;
            slot = rank + passed;
        }
        return BEGIN + slot;
    }

    // Takes the first empty slot, of which there must be one.
    INLINE int claim_row() {
        int slot = reach;
        UNROLL for (int hole : holes) slot = hole == NONE ? slot : lesser(slot, hole);
        UNROLL for (int& hole : holes) hole = hole == slot ? NONE : hole;
        reach = greater(reach, slot + 1);
        return BEGIN + slot;
    }

    // Moves from the guess to its neighbour until it has the rank.
    static INLINE int kth_smallest(const Ints& values, int rank, int guess) {
        for (;;) {
            int num_below = 0, num_above = 0;
            Word gap_below = ~0u, gap_above = ~0u;  // values on the other side wrap round, far away
            each<BEGIN, END>([&](int k, int) {
                num_below += values[k] < guess;
                num_above += values[k] > guess;
                gap_below = lesser(gap_below, Word(guess) - 1 - Word(values[k]));
                gap_above = lesser(gap_above, Word(values[k]) - 1 - Word(guess));
            });
            int down = team_sum(num_below) - rank, up = rank + 1 - (SIZE - team_sum(num_above));
            if (down > 0) guess -= team_min(gap_below) + 1;
            else if (up > 0) guess += team_min(gap_above) + 1;
            if (down <= 1 && up <= 1) return guess;
        }
    }

    // If due, takes the median and, in a full pool, makes holes. Returns whether it was full.
    INLINE bool cull(const Rows& utility, const int* dependants, Word lots, bool due) {
        int median_rank = (capacity - 1) >> 1;
        bool is_median = num_exposed - 1 == median_rank;
        bool testing = due && !has_room() && num_exposed > 0;
        Ints ranked;
        if (due && capacity > 0) {
            each<BEGIN, END>([&](int k, int i) {
                ranked[k] = magnitude_bits(utility[k]) | (i - BEGIN < capacity ? 0 : TOP);
            });
            median = float_of(kth_smallest(ranked, median_rank, magnitude_bits(median)));
        }
        if (is_median) cutoff = median;
        if (!testing) return false;
        if (!is_median) cutoff = float_of(kth_smallest(ranked, num_exposed - 1, magnitude_bits(cutoff)));

        constexpr int POSITION = position_bits(SIZE);
        int highest_exposed = lesser(magnitude_bits(cutoff), TOP - 1);
        Ints tickets;
        each<BEGIN, END>([&](int k, int i) {
            int ticket = (lot(Stream::nth(lots, i - BEGIN)) & ~POSITION) | (i - BEGIN);
            tickets[k] = (ranked[k] <= highest_exposed) & (dependants[i] == 0) ? ticket : NONE;
        });
        UNROLL for (int& hole : holes) {
            int weakest = TOP, winner = NONE;
            if (WEAKEST_FIRST) {
                each<BEGIN, END>([&](int k, int) {
                    weakest = lesser(weakest, tickets[k] == NONE ? TOP : ranked[k]);
                });
                weakest = team_min(weakest);
            }
            each<BEGIN, END>([&](int k, int) {
                winner = greater(winner, WEAKEST_FIRST && ranked[k] != weakest ? NONE : tickets[k]);
            });
            winner = team_max(winner);
            hole = winner == NONE ? NONE : winner & POSITION;
            if (hole != NONE) put<BEGIN, END>(tickets, BEGIN + hole, NONE);
        }
        return true;
    }
};
