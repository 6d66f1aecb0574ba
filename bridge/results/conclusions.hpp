#pragma once

#include "bridge/results/compare/comparison.hpp"
#include "bridge/results/index.hpp"
#include "support/json.hpp"

namespace bridge::results {

/// The commit that has made a benchmark worse.
struct Culprit {
  /// One full id; several, oldest first, where they cannot be told apart.
  Strings commits;
  /// Empty if the whole cell fails.
  std::string benchmark;
  /// After over before. Nothing where it began to fail.
  std::optional<double> ratio;
  /// As in the index.
  std::string suite;
  std::string site;
  std::string system;
  Variables cell;
};
Json culprit_to_json(const Culprit& culprit);

/// What measuring again has shown of a benchmark. It overrules the verdict from the history.
struct Judgement {
  Verdict verdict = Verdict::unchanged;
  std::string note;
  std::optional<double> ratio;
};
using Judgements = std::map<std::string, Judgement>;

/// What `bench` and `bisect` have concluded from the results in a folder. It has records by section and id,
/// and none is ever removed, so two copies merge record by record. docs/formats.md lists the sections.
class Conclusions {
public:
  /// Empty if the folder has none.
  static Conclusions load(const fs::path& folder);
  /// Loads, changes and saves them under a lock. Writes nothing if they stay the same.
  static void update(const fs::path& folder, const std::function<void(Conclusions&)>& change);

  /// An object, by id.
  const Json& records(const std::string& section) const;
  /// An empty object if there is none.
  const Json& find(const std::string& section, const std::string& id) const;
  /// Secrets are masked.
  void put(const std::string& section, const std::string& id, Json record);
  /// Of two records with one id, the later stands.
  void merge(const Conclusions& other);

  void set_rules(const std::string& suite, const Rules& rules);
  Rules rules_of(const std::string& suite) const;
  /// Those of all suites together.
  Rules rules() const;

  /// `repository` describes its commits, which the index may lack.
  void add(const Culprit& culprit, const fs::path& repository);
  /// One of a culprit's.
  Commit commit(const std::string& id) const;
  std::vector<Culprit> culprits() const;

  /// `cell` names the suite, site, cell and run. They replace those of the cell's earlier runs.
  void set_judgements(const IndexEntry& cell, const Judgements& judgements);
  /// Lays those for the run of `cell` over the findings of its system.
  void apply_judgements(const IndexEntry& cell, const Rules& rules, Comparison& comparison) const;

private:
  Json sections_ = Json::object();
};

/// The id of a record that these texts identify.
std::string record_id(const Strings& parts);
/// Masks secrets in every text of a document.
void mask_texts(Json& value);

}  // namespace bridge::results
