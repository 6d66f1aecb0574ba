#include "bridge/results/compare/statistics.hpp"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <cmath>
#include <numeric>

namespace bridge::results {
namespace {

using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

struct Ranking {
  /// Twice each rank, so that those of ties are whole too.
  std::vector<std::size_t> doubled;
  std::size_t doubled_sum_of_second = 0;
  /// The sum of t³ - t over groups of t equal values.
  double ties = 0;
};

Ranking rank_together(Values first, Values second) {
  std::vector<std::pair<double, bool>> all;
  for (const double value : first) all.emplace_back(value, false);
  for (const double value : second) all.emplace_back(value, true);
  std::ranges::sort(all);
  Ranking ranking;
  for (std::size_t begin = 0, end = 0; begin < all.size(); begin = end) {
    while (end < all.size() && all[end].first == all[begin].first) ++end;
    ranking.ties += std::pow(end - begin, 3) - static_cast<double>(end - begin);
    for (std::size_t i = begin; i < end; ++i) {
      ranking.doubled.push_back(begin + end + 1);
      if (all[i].second) ranking.doubled_sum_of_second += begin + end + 1;
    }
  }
  return ranking;
}

/// How many orderings give each value of U: the coefficients of a Gaussian binomial.
std::vector<double> orderings_without_ties(std::size_t n, std::size_t m) {
  std::vector<double> ways(n * m + 1);
  ways[0] = 1;
  for (std::size_t i = 1; i <= n; ++i) {
    for (std::size_t u = n * m; u >= m + i; --u) ways[u] -= ways[u - m - i];
    for (std::size_t u = i; u <= n * m; ++u) ways[u] += ways[u - i];
  }
  // Rounding errors gather in the upper half, which mirrors the lower.
  for (std::size_t u = 0; 2 * u < n * m; ++u) ways[n * m - u] = ways[u];
  return ways;
}

/// How many choices of `count` ranks give each sum.
std::vector<double> choices_by_sum(const std::vector<std::size_t>& ranks, std::size_t count) {
  const std::size_t total = std::accumulate(ranks.begin(), ranks.end(), std::size_t{0});
  std::vector ways(count + 1, std::vector<double>(total + 1));
  ways[0][0] = 1;
  std::size_t reached = 0;
  for (const std::size_t rank : ranks) {
    for (std::size_t chosen = count; chosen > 0; --chosen) {
      for (std::size_t sum = 0; sum <= reached; ++sum) ways[chosen][sum + rank] += ways[chosen - 1][sum];
    }
    reached += rank;
  }
  return ways[count];
}

RankTest tails_at(const std::vector<double>& ways, std::size_t seen) {
  const auto at = ways.begin() + static_cast<std::ptrdiff_t>(seen);
  const double total = std::accumulate(ways.begin(), ways.end(), 0.0);
  return {std::accumulate(at, ways.end(), 0.0) / total, std::accumulate(ways.begin(), at + 1, 0.0) / total};
}

}  // namespace

double quantile(Values values, double share) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  const double position = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - std::floor(position));
}

double median(Values values) {
  return quantile(values, 0.5);
}

double mean(Values values) {
  // Summing distances from the first keeps the mean of equal values exact.
  double sum = 0;
  for (const double value : values) sum += value - values[0];
  return values[0] + sum / static_cast<double>(values.size());
}

double sum_of_squares(Values values) {
  if (values.empty()) return 0;
  const double centre = mean(values);
  double sum = 0;
  for (const double value : values) sum += (value - centre) * (value - centre);
  return sum;
}

double t_upper_tail(double t, double degrees) {
  if (std::isnan(t) || !std::isfinite(degrees)) return 0.5;
  const double tail = boost::math::ibeta(degrees / 2, 0.5, degrees / (degrees + t * t), InDoubles()) / 2;
  return t > 0 ? tail : 1 - tail;
}

RankTest mann_whitney(Values first, Values second) {
  const std::size_t n = first.size();
  const std::size_t m = second.size();
  const Ranking ranking = rank_together(first, second);
  const std::size_t doubled_u = ranking.doubled_sum_of_second - m * (m + 1);
  if (ranking.ties == 0 && std::max(n, m) <= 50) return tails_at(orderings_without_ties(n, m), doubled_u / 2);
  if (std::max(n, m) <= 15)
    return tails_at(choices_by_sum(ranking.doubled, m), ranking.doubled_sum_of_second);

  const auto pairs = static_cast<double>(n * m);
  const auto total = static_cast<double>(n + m);
  const double variance = pairs / 12 * (total + 1 - ranking.ties / (total * (total - 1)));
  if (variance <= 0) return {1, 1};
  const double excess = (static_cast<double>(doubled_u) - pairs) / 2;
  const auto tail = [&](double distance) {
    return std::erfc((distance - 0.5) / std::sqrt(2 * variance)) / 2;
  };
  return {tail(excess), tail(-excess)};
}

std::vector<double> adjust_for_false_discoveries(Values p_values) {
  std::vector<std::size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return p_values[i]; });
  std::vector<double> adjusted(order.size());
  double least = 1;
  for (std::size_t rank = order.size(); rank > 0; --rank) {
    const std::size_t i = order[rank - 1];
    adjusted[i] = least =
        std::min(least, p_values[i] * static_cast<double>(order.size()) / static_cast<double>(rank));
  }
  return adjusted;
}

void moderate_variances(const std::vector<Variance*>& variances) {
  using boost::math::digamma;
  using boost::math::trigamma;
  constexpr std::size_t fewest_benchmarks = 10;
  constexpr double most_borrowed_degrees = 20;
  constexpr double plainly_noisier = 2.5;

  std::vector<double> logs;
  double spread_by_chance = 0;
  for (const Variance* variance : variances) {
    if (variance->value <= 0) continue;
    const double half = variance->degrees / 2;
    logs.push_back(std::log(variance->value) - digamma(half, InDoubles()) + std::log(half));
    spread_by_chance += trigamma(half, InDoubles());
  }
  if (logs.size() < fewest_benchmarks) return;
  const auto count = static_cast<double>(logs.size());
  const double real_spread = sum_of_squares(logs) / (count - 1) - spread_by_chance / count;
  double borrowed = most_borrowed_degrees;
  while (borrowed > 0.1 && trigamma(borrowed / 2, InDoubles()) < real_spread) borrowed *= 0.95;
  const double typical = std::exp(mean(logs) + digamma(borrowed / 2, InDoubles()) - std::log(borrowed / 2));

  for (Variance* variance : variances) {
    if (variance->value <= 0) continue;
    const double degrees = variance->degrees + borrowed;
    const double blend = (variance->value * variance->degrees + typical * borrowed) / degrees;
    *variance = {variance->value > plainly_noisier * typical ? variance->value : blend, degrees};
  }
}

}  // namespace bridge::results
