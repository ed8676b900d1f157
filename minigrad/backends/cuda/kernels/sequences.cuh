// Work along one axis of a dense array, which is seen as [before, length, after].

struct Lines {
  Index length, after;
  // Where element k of line number `line` is.
  DEVICE Index at(Index line, Index k) const {
    return (line / after * length + k) * after + line % after;
  }
};

// Whether a comes strictly before b. NaN counts as the largest.
template <class T> DEVICE bool precedes(T a, T b, bool descending) {
  return descending ? a > b || (a != a && b == b) : a < b || (b != b && a == a);
}

// argmax and argmin: the first of the best, where NaN beats all.
template <class T> struct Candidate { T value; Index position; };

template <class V, class Team, class T>
DEVICE int64 position_of_best(Team team, const T* x, Lines lines, bool largest) {
  auto candidate = [&](Index k) { return Candidate<V>{V(x[lines.at(team.item, k)]), k}; };
  auto better = [&](Candidate<V> a, Candidate<V> b) {
    auto beats = [&](V p, V q) { return (largest ? p > q : p < q) || (p != p && q == q); };
    if (beats(a.value, b.value)) return a;
    return beats(b.value, a.value) || b.position < a.position ? b : a;
  };
  return team.reduce(candidate(0), better, 0, lines.length, candidate).position;
}

// cumsum: each thread adds up one stretch of the line, and then starts from the sum of those before.
template <class Sum, class Team, class T>
DEVICE void running_sum(Team team, const T* x, T* y, Lines lines, bool reverse) {
  __shared__ Sum totals[Team::lanes > 1 ? 1024 : 1];
  auto at = [&](Index k) { return lines.at(team.item, reverse ? lines.length - 1 - k : k); };
  Index stretch = (lines.length + Team::lanes - 1) / Team::lanes;
  Index first = team.lane * stretch, last = minimum(first + stretch, lines.length);
  Sum sum = 0;
  if constexpr (Team::lanes > 1) {
    for (Index k = first; k < last; k++) sum += Sum(x[at(k)]);
    totals[threadIdx.x] = sum;
    __syncthreads();
    sum = 0;
    for (int back = team.lane; back > 0; back--)
      sum += totals[threadIdx.x - back * (Team::span / Team::lanes)];
  }
  if (team.live)
    for (Index k = first; k < last; k++) y[at(k)] = T(sum += Sum(x[at(k)]));
}

// gated_scan: h[t] = a[t] h[t - 1] + b[t], or in reverse h[t] = a[t + 1] h[t + 1] + b[t].
// One thread walks each line. Only h waits for the step before, so 16 steps are loaded at once.
template <class V, class T>
DEVICE void gated_scan(const T* a, const T* b, T* h, Lines lines, bool reverse, Index line) {
  constexpr int AHEAD = 16;
  Index step = reverse ? -lines.after : lines.after;
  Index start = lines.at(line, reverse ? lines.length - 1 : 0);
  V state = b[start];
  h[start] = b[start];
  for (Index t = 1; t < lines.length; t += AHEAD) {
    V gates[AHEAD], drives[AHEAD];
#pragma unroll
    for (int k = 0; k < AHEAD; k++) {
      Index at = start + minimum<Index>(t + k, lines.length - 1) * step;
      gates[k] = a[reverse ? at - step : at];
      drives[k] = b[at];
    }
#pragma unroll
    for (int k = 0; k < AHEAD; k++)
      if (t + k < lines.length) h[start + (t + k) * step] = T(state = gates[k] * state + drives[k]);
  }
}

// argsort is a merge sort in which every element works out its own new place.
// First, within runs of `run` elements: its place is the number of those that come before it.
template <class V, class T>
DEVICE void sort_runs(const T* x, int64* order, Lines lines, bool descending, Index run, Index i) {
  Index line = i / lines.length, k = i % lines.length, first = k / run * run, place = first;
  V own = x[lines.at(line, k)];
  for (Index j = first; j < minimum(first + run, lines.length); j++) {
    V other = x[lines.at(line, j)];
    place += j < k ? !precedes(own, other, descending) : precedes(other, own, descending);
  }
  order[lines.at(line, place)] = k;
}

// Then, for pairs of sorted runs: bisection counts those of the other run that come before it.
template <class V, class T>
DEVICE void merge_runs(
    const T* x, const int64* sorted, int64* order, Lines lines, bool descending, Index run, Index i) {
  Index line = i / lines.length, k = i % lines.length;
  auto value = [&](Index j) { return V(x[lines.at(line, sorted[lines.at(line, j)])]); };
  bool is_left = k / run % 2 == 0;
  Index own_start = k / run * run, pair_start = is_left ? own_start : own_start - run;
  Index start = is_left ? minimum(own_start + run, lines.length) : pair_start;
  Index low = start, high = minimum(start + run, lines.length);
  V own = value(k);
  while (low < high) {
    Index middle = low + (high - low) / 2;
    V other = value(middle);
    if (is_left ? precedes(other, own, descending) : !precedes(own, other, descending))
      low = middle + 1;
    else
      high = middle;
  }
  order[lines.at(line, pair_start + (k - own_start) + (low - start))] = sorted[lines.at(line, k)];
}
