#include "bridge/bench/alerts/delivery.hpp"

#include <algorithm>

#include "bridge/bench/history.hpp"
#include "bridge/results/conclusions.hpp"
#include "bridge/results/publish/github.hpp"
#include "support/log.hpp"

namespace bridge::bench {
namespace {

using results::Conclusions;
using NamedMessage = std::pair<std::string, Json>;

/// Slack reads <…> as a link or a mention, and Mattermost @name.
std::string chat_text(const std::string& text) {
  return replace_all(replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;"), "@",
                     "@\u200b");
}

void post_to_webhook(const std::string& variable, const Json& message) {
  const std::string address(trim(env_value(variable).value_or("")));
  if (!address.starts_with("https://") && !address.starts_with("http://"))
    throw Error("$" + variable + " does not hold the webhook's address", "set it, also for cron");
  log::add_secret(address);
  Json body;
  body["text"] = chat_text(message.value("text", ""));
  const HttpResponse response =
      http_request("POST", address, {"Content-Type: application/json", "User-Agent: slurm-bridge", "Expect:"},
                   dump_json(body));
  if (response.status / 100 == 2) return;
  throw Error("the webhook in $" + variable +
                  (response.status == 0 ? " cannot be reached: " + response.body
                                        : fmt::format(" answered with status {}", response.status)),
              "check the address and its server");
}

results::GitHubRepository repository_of(const BenchRequest& request) {
  const auto [host, path] = split_once(request.checkout.provenance.repository, '/');
  // A project on another host must not write to a stranger's repository of the same name on GitHub.
  const bool is_on_github = host == "github.com" || env_value("GITHUB_API_URL");
  const std::string name = env_value("GITHUB_REPOSITORY").value_or(is_on_github ? path : "");
  if (split(name, '/').size() != 2)
    throw Error("the repository for the alert's issue is not known", "set GITHUB_REPOSITORY to OWNER/NAME");
  return results::GitHubRepository::named(name, "an alert's issue");
}

/// The issue shows all messages of the thread, up to this one.
void post_as_issue(const BenchRequest& request, const Json& message, const std::vector<NamedMessage>& all) {
  results::Issue issue;
  issue.id = message.value("thread", "");
  issue.title = message.value("title", "").substr(0, 250);
  issue.is_update = message.value("is_update", false);
  issue.is_resolved = message.value("is_resolved", false);
  for (const auto& [id, earlier] : all) {
    if (earlier.value("thread", "") == issue.id && earlier.value("number", 0) <= message.value("number", 0))
      issue.markdown += earlier.value("markdown", "") + "\n";
  }
  issue.markdown.resize(std::min(issue.markdown.size(), results::comment_limit));
  results::post_issue(repository_of(request), issue);
}

std::vector<NamedMessage> messages_of(const BenchRequest& request) {
  const Conclusions conclusions = Conclusions::load(request.out);
  std::vector<NamedMessage> all;
  for (const auto& item : conclusions.records("messages").items()) {
    const Json& message = item.value();
    if (message.value("suite", "") == request.suite.name && message.value("site", "") == request.site_name)
      all.emplace_back(item.key(), message);
  }
  std::ranges::stable_sort(all, {},
                           [](const NamedMessage& named) { return named.second.value("number", 0); });
  return all;
}

void mark_delivered(const fs::path& folder, const std::string& id, const std::string& way) {
  Conclusions::update(folder, [&](Conclusions& conclusions) {
    Json record = conclusions.find("messages", id);
    Strings ways = record.value("waits_for", Strings());
    std::erase(ways, way);
    record["waits_for"] = ways;
    conclusions.put("messages", id, std::move(record));
  });
}

}  // namespace

std::vector<Error> deliver_alerts(const BenchRequest& request,
                                  const std::function<void(const std::string&)>& print) {
  if (!fs::exists(request.out / results::conclusions_file_name)) return {};
  FileLock lock(request.out / private_folder_name / "delivery.lock");
  lock.acquire();
  const AlertSettings& settings = request.suite.alerts;
  const std::vector<NamedMessage> all = messages_of(request);
  std::vector<Error> errors;
  const auto deliver = [&](const std::string& way, const std::function<void(const Json&)>& send) {
    try {
      for (const auto& [id, message] : all) {
        if (!contains_item(message.value("waits_for", Strings()), way)) continue;
        send(message);
        mark_delivered(request.out, id, way);
      }
    } catch (const Error& error) {
      errors.emplace_back(std::string("an alert was not delivered: ") + error.what(),
                          error.hint() + ". The alert is kept, and the next start sends it");
    }
  };
  deliver("output", [&](const Json& message) { print(message.value("text", "")); });
  if (!settings.webhook_variable.empty())
    deliver("webhook", [&](const Json& message) { post_to_webhook(settings.webhook_variable, message); });
  if (settings.opens_issues)
    deliver("github-issue", [&](const Json& message) { post_as_issue(request, message, all); });
  return errors;
}

}  // namespace bridge::bench
