#pragma once

#include <span>
#include <vector>

namespace bridge::results {

using Values = std::span<const double>;

double quantile(Values values, double share);
double median(Values values);
double mean(Values values);
/// The sum of squared distances from the mean.
double sum_of_squares(Values values);

/// The chance that Student's t exceeds `t`.
double t_upper_tail(double t, double degrees);

/// One-sided p-values of the Mann-Whitney test.
struct RankTest {
  double second_is_greater;
  double second_is_less;
};
/// Exact up to 50 samples a side (15 with ties); beyond that, the normal approximation.
RankTest mann_whitney(Values first, Values second);

/// Benjamini and Hochberg's adjusted p-values, in the order given.
std::vector<double> adjust_for_false_discoveries(Values p_values);

/// An estimate of variance, and the degrees of freedom behind it.
struct Variance {
  double value = 0;
  double degrees = 0;
};
/// Steadies estimates from few runs with what the other benchmarks show, as far as they are alike: the
/// empirical Bayes method of Smyth (2004).
void moderate_variances(const std::vector<Variance*>& variances);

}  // namespace bridge::results
