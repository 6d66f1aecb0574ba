#include "bridge/results/publish/redaction.hpp"

#include "bridge/results/measurement.hpp"
#include "support/log.hpp"
#include "support/secrets.hpp"

namespace bridge::results {

Redactor::Redactor(const Variables& secrets) {
  Strings values;
  for (const auto& [name, value] : secrets) values.push_back(value);
  texts_ = texts_to_mask(values);
  std::erase_if(texts_, [](const std::string& text) {
    const bool is_number = text.find_first_not_of("0123456789.") == std::string::npos;
    return text.size() < (is_number ? 12U : 6U);
  });
}

std::optional<std::string> Redactor::clean_copy(const fs::path& folder, const std::string& name,
                                                const fs::path& target) {
  if (texts_.empty()) return std::nullopt;
  const fs::path source = folder / name;
  std::string text = fs::file_size(source) <= most_result_bytes ? read_file(source) : "";
  if (text.find('\0') != std::string::npos) text.clear();
  const std::string clean_text = replace_with_stars(text, texts_);
  const fs::path clean = replace_with_stars(name, texts_);
  if (clean_text == text && clean.string() == name) return std::nullopt;

  fs::path unused = clean;
  for (int copy = 2; !copies_.insert(target / unused).second; ++copy)
    unused = clean.parent_path() / fmt::format("{}-{}", copy, clean.filename().string());
  clean_text == text ? copy_whole(source, target / unused) : write_file(target / unused, clean_text);
  log::warn("{} held a secret, which is now ***", unused.string());
  return unused;
}

}  // namespace bridge::results
