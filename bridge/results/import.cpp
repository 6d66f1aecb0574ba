#include "bridge/results/import.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "bridge/git/repository.hpp"
#include "bridge/results/corrections.hpp"

namespace bridge::results {
namespace {

class Importer {
public:
  Importer(const fs::path& folder, const Decision& request)
      : folder_(folder), request_(request), index_(Index::load(folder / index_file_name)) {
    if (request.cell.empty()) return;
    model_ = runs_of_cell(list_runs(folder), request.cell).back();
    if (model_->entry.suite.empty())
      throw Error("no suite has the cell " + request.cell,
                  "name the files as that system's other files are named");
  }

  void plan(const fs::path& source) {
    if (read_result_file(source).measurements.empty() || !may_hold_results(source))
      throw Error(source.string() + " holds no benchmark, or has the name of a file that holds none",
                  "leave it out, or rename it");
    const std::string name = source.filename();
    const std::string word = commit_word(name);
    if (word.empty() && request_.commit.empty())
      throw Error("the name " + name + " holds no commit", "give --commit REF");
    IndexEntry entry;
    entry.commit = commit_for(request_.commit.empty() ? word : request_.commit, source);
    // As `bench` would have stored it.
    const std::string prefix = model_ ? "imported/" + replace_all(model_->cell, "/", "_") + "/" : "";
    const bool names_commit = !word.empty() && entry.commit.starts_with(word);
    entry.file = (names_commit ? "" : "commits/" + entry.commit.substr(0, 12) + "/") + prefix + name;
    if (!names_commit && !model_) entry.series = name;
    if (const std::string inside =
            fs::weakly_canonical(source).lexically_relative(fs::weakly_canonical(folder_));
        stays_inside(inside))
      std::tie(entry.file, entry.series) = std::pair(inside, "");
    if (model_) {
      entry.suite = model_->entry.suite;
      entry.site = model_->entry.site;
      entry.system = model_->cell;
      entry.cell = model_->entry.cell;
    }
    const fs::path taken = copies_.contains(entry.file) ? copies_[entry.file] : folder_ / entry.file;
    const IndexEntry* known = index_.find(entry);
    if (fs::exists(taken) ? read_file(taken) != read_file(source)
                          : known != nullptr && known->file != entry.file)
      throw Error("the history has another " + entry.file, "rename the file, or give its cell with --cell");
    // What a suite has measured is there already, and undoing the import must not take it away.
    if (known != nullptr && !known->run_id.empty()) return;
    copies_[entry.file] = source;
    index_.add(std::move(entry));
  }

  Decision finish() {
    if (copies_.empty()) throw Error("the history has all of these already");
    Decision import = request_;
    import.kind = "import";
    import.commit.clear();
    for (const auto& [name, source] : copies_) {
      if (!fs::exists(folder_ / name)) copy_whole(source, folder_ / name);
      import.files.push_back(without_gz(name));
    }
    import = record_decision(index_, std::move(import));
    index_.save(folder_ / index_file_name);
    return import;
  }

private:
  /// One short id in 27 has only digits, and only git can tell it from a date.
  static std::string commit_word(const std::string& name) {
    std::string word = guess_from_name(name).commit;
    for (const auto& each : split(replace_all(replace_all(name, "_", "-"), ".", "-"), '-')) {
      if (word.empty() && looks_like_commit(each) && GitRepository::containing(".").find_commit(each))
        word = each;
    }
    return word;
  }

  std::string commit_for(const std::string& name, const fs::path& source) {
    if (ids_.contains(name)) return ids_[name];
    const auto found = GitRepository::containing(".").find_commit(name);
    if (!found && !looks_like_commit(name))
      throw Error("git knows no commit " + name + " here",
                  "run this in the checkout, or give the commit's id");
    const auto indexed = index_.commits().lower_bound(name);
    const bool is_indexed = indexed != index_.commits().end() && indexed->first.starts_with(name);
    Commit commit = describe_commit(".", found.value_or(is_indexed ? indexed->first : name), index_);
    struct stat status{};
    if (commit.time == 0 && ::stat(source.c_str(), &status) == 0) commit.time = status.st_mtime;
    if (found) commit.repository = bare_repository_url(GitRepository::containing(".").origin_url());
    index_.add(commit);
    return ids_[name] = commit.id;
  }

  fs::path folder_;
  const Decision& request_;
  Index index_;
  /// A run of the cell that the files are to join.
  std::optional<StoredRun> model_;
  Variables ids_;
  /// The sources, by their names in the history.
  std::map<std::string, fs::path> copies_;
};

}  // namespace

Decision import_results(const fs::path& folder, const Strings& files, const Decision& request) {
  const FileLock lock = lock_index(folder);
  Importer importer(folder, request);
  for (const auto& file : files) importer.plan(file);
  return importer.finish();
}

}  // namespace bridge::results
