#pragma once

#include "bridge/ci/model/invocation.hpp"
#include "bridge/ci/model/yaml.hpp"

namespace bridge::ci::github {

/// The `github` context, less what depends on the job: from the real `GITHUB_*` variables where they are set,
/// else from the event, else from git.
Expr make_context(const Yaml& workflow, const Invocation& invocation);
/// That context within a job.
Expr job_context(const Expr& github, const std::string& job_id);
Expr runner_context();
/// `GITHUB_SHA` and its like.
Expr::Members default_variables(const Expr& github);
/// `object` with these members added.
Expr with_members(const Expr& object, const Expr::Members& more);
Expr object_of(const Variables& texts);

}  // namespace bridge::ci::github
