#pragma once

#include "bridge/ci/model/invocation.hpp"
#include "bridge/ci/model/yaml.hpp"

namespace bridge::ci::github {

/// What `uses` names: an action or a workflow.
struct Uses {
  enum class Kind {
    /// "./PATH"
    workspace,
    /// "$/PATH": in the repository of the file that says so.
    same_repository,
    /// "OWNER/REPO[/PATH]@REF"
    remote,
    /// "docker://IMAGE"
    image,
  };
  Kind kind = Kind::workspace;
  std::string repository;
  /// Within the repository, and empty for its top; or the image.
  std::string path;
  std::string ref;

  static Uses parse(const std::string& text);
};

/// The repository that a workflow or an action has been read from.
struct Origin {
  /// "OWNER/REPO" and the ref; both are empty for the runner's own.
  std::string repository;
  std::string ref;
  ActionFiles files;

  static Origin of_runner(const Invocation& invocation);
  /// Nothing if it is not fetched: see `Repositories::fetch`.
  static std::optional<Origin> fetch(const Uses& uses, const Yaml& place, const Invocation& invocation,
                                     Findings& findings);

  /// What messages call a path of it.
  std::string name_of(const std::string& path) const;
  /// Nothing if there is no such file, or if it is a link that leads out of another's repository.
  std::optional<Yaml> load(const std::string& path) const;
};

}  // namespace bridge::ci::github
