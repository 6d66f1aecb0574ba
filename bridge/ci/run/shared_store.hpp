#pragma once

#include <map>

#include "bridge/job/executor.hpp"
#include "support/error.hpp"

namespace bridge::ci {

/// What the jobs of a run share through the bridge: artifacts, meta-data and annotations. The other side is
/// templates/ci/store.sh.
class SharedStore {
public:
  /// Each artifact is unpacked below `artifacts` as soon as it comes.
  explicit SharedStore(fs::path artifacts) : artifacts_(std::move(artifacts)) {}

  using Evaluator = std::function<std::string(const std::string& request)>;
  /// Answers one line of a job's mailbox. What is the job's fault goes back to it as an error.
  /// A failure of the bridge, such as a full disk, does too, and is also returned.
  std::optional<Error> serve(Executor& executor, const std::string& job, const std::string& line,
                             const Evaluator& evaluate);
  void set_meta_data(const std::string& key, const std::string& value);

  /// The names of the subfolders that have been written.
  const Strings& artifacts() const { return artifact_names_; }
  /// Markdown, by context.
  const Variables& annotations() const { return annotations_; }

private:
  void post(Executor& executor, const std::string& job, const std::string& id, const std::string& records);
  void receive_bundle(Executor& executor, const std::string& job, const std::string& id,
                      const Strings& fields);
  const std::string& folder_of(const std::string& name, const std::string& masked_name);

  fs::path artifacts_;
  TemporaryFolder bundles_;
  std::string records_;
  /// Who has uploaded each artifact.
  Variables owners_;
  /// The subfolder of each artifact: its name, masked.
  Variables folders_;
  std::map<std::string, int> uses_of_folder_;
  Strings artifact_names_;
  Variables annotations_;
};

}  // namespace bridge::ci
