#include "bridge/ci/run/shared_store.hpp"

#include <algorithm>

#include "bridge/ci/run/bad_request.hpp"
#include "bridge/ci/run/bundle.hpp"
#include "support/log.hpp"

namespace bridge::ci {
namespace {

constexpr std::uint64_t largest_request = 64 << 20;
constexpr const char* disk_hint = "check the free space and the permissions there";

void check_artifact_name(const std::string& name) {
  if (name.empty() || name == "." || name == ".." || contains(name, "/"))
    throw BadRequest("'" + name + "' cannot be an artifact's name");
}

bool is_request_id(const std::string& id) {
  return !id.empty() && id.size() < 100 && id.find_first_not_of("0123456789-") == std::string::npos;
}

}  // namespace

/// Names that differ only in a secret get a folder each.
const std::string& SharedStore::folder_of(const std::string& name, const std::string& masked_name) {
  const auto [found, is_new] = folders_.try_emplace(name, log::mask(masked_name));
  if (!is_new) return found->second;
  if (const int uses = ++uses_of_folder_[found->second]; uses > 1) found->second += fmt::format(" #{}", uses);
  return artifact_names_.emplace_back(found->second);
}

void SharedStore::receive_bundle(const std::string& job, const std::string& id, const Strings& fields,
                                 const BundleGetter& get) {
  const std::string& name = fields[1];
  // Only the job knows the masks that its steps have added.
  const std::string& masked_name = fields.size() > 5 && fields[4] == "masked-name" ? fields[5] : name;
  check_artifact_name(name);
  check_artifact_name(masked_name);
  // A job that is retried after a fault of the cluster uploads its own artifact again.
  if (fields[0] == "new-artifact" && owners_.contains(name) && owners_[name] != fields[2])
    throw BadRequest("there is an artifact called " + masked_name +
                     " already; give each its own name, or set overwrite: true");
  const auto copy = get(bundle_path(id));
  const std::string& folder = folder_of(name, masked_name);
  if ((copy && !copy->has_ended()) || std::ranges::count(arrivals_, folder, &Arrival::folder) > 0) {
    arrivals_.push_back({job, id, folder, copy});
  } else {
    if (copy) copy->finish();
    unpack_bundle(bundle_path(id), artifacts_, folder);
  }
  owners_[name] = fields[2];
}

void SharedStore::finish_first_arrival() {
  const Arrival& arrival = arrivals_.front();
  try {
    if (arrival.copy) arrival.copy->finish();
    unpack_bundle(bundle_path(arrival.id), artifacts_, arrival.folder);
  } catch (const LinkError&) {
    throw;
  } catch (const Error& error) {
    losses_.emplace_back(arrival.job, error);
  } catch (const fs::filesystem_error& error) {
    losses_.emplace_back(arrival.job, Error(error.what(), disk_hint));
  }
  arrivals_.pop_front();
}

std::vector<std::pair<std::string, Error>> SharedStore::take_arrivals() {
  while (!arrivals_.empty() && (!arrivals_.front().copy || arrivals_.front().copy->has_ended()))
    finish_first_arrival();
  return std::exchange(losses_, {});
}

bool SharedStore::post(const std::string& job, const std::string& id, const std::string& records,
                       const BundleGetter& get) {
  const Strings first = split(records, '\0', 7);
  if (first.size() < 5 || !records.ends_with('\0') || std::ranges::count(records, '\0') % 4 != 0)
    throw BadRequest("the record is damaged");
  if (first[0].ends_with("annotation")) {
    const std::string context = log::mask(first[1]);
    std::string& text = annotations_[context];
    text = log::mask((first[0] == "annotation" ? "" : text) + first[3]);
    if (text.empty()) annotations_.erase(context);
    posted_.insert(id);
    return false;
  }
  const bool has_bundle = first[0] == "files" || first[0].ends_with("artifact");
  if (has_bundle) receive_bundle(job, id, first, get);
  records_ += records;
  posted_.insert(id);
  return has_bundle;
}

std::optional<Error> SharedStore::serve(Executor& executor, const std::string& job, const std::string& line,
                                        const Evaluator& evaluate) {
  const auto [kind, id] = split_once(line, ' ');
  if (!is_request_id(id)) {
    log::warn("{} has sent a request that cannot be read", job);
    return std::nullopt;
  }
  std::optional<Error> fault;
  const fs::path file = bundles_.path() / "message";
  std::string answer = "+";
  try {
    if (kind != "board") executor.get(job, id + ".request", file);
    const std::string request = kind == "board" ? "" : read_file(file, largest_request);
    if (kind == "board") {
      answer += records_;
    } else if (kind == "ask") {
      answer += on_behalf_of_job([&] { return evaluate(request); });
    } else if (kind == "post") {
      const auto get = [&, name = id + ".tar"](const fs::path& target) {
        return executor.begin_get(job, name, target);
      };
      if (!has_post(id)) on_post(job, id, request, post(job, id, request, get));
    } else if (kind == "fetch" && is_request_id(request)) {
      while (std::ranges::count(arrivals_, request, &Arrival::id) > 0) finish_first_arrival();
      executor.put(job, request + ".tar", bundle_path(request));
    } else {
      throw BadRequest("the bridge has no answer to '" + line + "'");
    }
  } catch (const LinkError&) {
    throw;
  } catch (const BadRequest& error) {
    answer = "-" + log::mask(error.what());
  } catch (const Error& error) {
    fault = error;
  } catch (const std::runtime_error& error) {
    fault = Error(error.what(), disk_hint);
  }
  if (fault) {
    answer = "-" + log::mask(fault->what());
    // On a full disk, this makes room for the answer.
    fs::remove(bundle_path(id));
  }
  write_file(file, answer, 0600);
  executor.put(job, id + ".answer", file);
  return fault;
}

}  // namespace bridge::ci
