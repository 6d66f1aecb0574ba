#include "bridge/run/batch_script.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bridge/run/run_request.hpp"
#include "support/hash.hpp"
#include "support/json.hpp"
#include "support/secrets.hpp"
#include "support/shell.hpp"
#include "templates/templates.hpp"

namespace bridge {
namespace {

/// Shell assignments, without those that would be empty.
class Assignments {
public:
  void text(std::string_view name, std::string_view value) {
    if (!value.empty()) code += fmt::format("    SB_{}={}\n", name, shell_quote(value));
  }
  void flag(std::string_view name, bool value) { text(name, value ? "yes" : ""); }
  void list(std::string_view name, const Strings& values) {
    if (!values.empty()) code += fmt::format("    SB_{}=({})\n", name, shell_join(values));
  }

  std::string code;
};

}  // namespace

std::string job_key(const std::string& name) {
  std::string key = name.substr(0, 24);
  std::ranges::replace_if(key, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return key + "-" + sha256_hex(name).substr(0, 10);
}

std::string workspace_folder(const std::string& workspace) {
  return "workspaces/" + job_key(workspace);
}

std::string describe_job(const JobSpec& job, const Strings& packs) {
  Strings environment;
  for (const auto& [name, value] : job.environment) environment.push_back(name + "=" + value);
  Strings results;
  for (const auto& fetch : job.fetch) results.push_back(fetch.glob);
  Strings cache_keys;
  for (const auto& cache : job.caches) {
    cache_keys.push_back(job_key((fs::path(job.start_folder) / cache / "").lexically_normal()));
  }
  Assignments set;
  set.text("key", job_key(job.name));
  set.list("command", job.command);
  if (job.script) set.text("script", job.script->empty() ? "\n" : *job.script);
  set.list("environment", environment);
  set.text("site_setup", job.site_setup);
  set.list("modules", job.modules);
  set.list("setup", job.setup);
  set.text("prepare", job.prepare);
  set.text("health_check", job.health_check);
  set.text("image", job.image);
  set.list("packs", packs);
  set.text("subfolder", job.start_folder == "." ? "" : job.start_folder);
  set.text("workspace", job.workspace.empty() ? "" : job_key(job.workspace));
  set.list("caches", job.caches);
  set.list("cache_keys", cache_keys);
  set.list("results", results);
  set.list("returns", job.returns);
  set.text("chdir", job.streams.folder);
  set.text("input", job.streams.input);
  set.text("output", job.streams.output);
  set.text("error", job.streams.error);
  set.flag("append", job.streams.append);
  set.text("queue_timeout", job.queue_timeout ? std::to_string(job.queue_timeout->count()) : "");
  set.flag("has_mailbox", job.mailbox);
  set.flag("has_secrets", !job.secrets.empty());
  set.flag("is_array", job.options.get("array").has_value());
  set.flag("may_requeue", job.options.get("requeue").has_value());
  return set.code;
}

std::string describe_secrets(const Variables& secrets) {
  std::string exports;
  Strings values;
  for (const auto& [name, value] : secrets) {
    exports += "export " + name + "=" + shell_quote(value) + "\n";
    values.push_back(value);
  }
  std::string masks;
  for (const auto& text : texts_to_mask(values)) {
    if (text.empty()) continue;
    masks += "s/";
    for (const char letter : text)
      masks += contains("\\/.*[]^$", {&letter, 1}) ? std::string{'\\', letter} : std::string{letter};
    masks += "/***/g\n";
  }
  return "SB_secret_code=" + shell_quote(exports) + "\nSB_masks=" + shell_quote(masks) + "\n";
}

std::string render_batch_script(const slurm::Options& options, const std::vector<ScriptJob>& jobs,
                                const std::string& project, std::optional<Seconds> lease) {
  Json values;
  values["directives"] = options.directives();
  values["lease"] = lease.value_or(Seconds(0)).count();
  values["project"] = project_key(project);
  Strings parts{"job/results.sh", "job/folder.sh", "job/log.sh", "job/payload.sh", "job/supervise.sh"};
  for (const auto& job : jobs) {
    Json& item = values["jobs"].emplace_back();
    item["pattern"] = job.index ? std::to_string(*job.index) : "*";
    item["attempt"] = job.attempt;
    item["description"] = job.description;
    if (parts.size() == 5 && contains(job.description, "SB_image=")) parts.emplace_back("job/container.sh");
  }
  std::string library;
  for (const auto& part : parts) {
    const std::string_view text = template_text(part);
    // The first line is for shellcheck.
    library += text.substr(text.find('\n') + 1);
  }
  values["library"] = library;
  return render_template("job/batch.mustache", values, Escape::shell);
}

}  // namespace bridge
