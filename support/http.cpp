#include "support/http.hpp"

#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>
#include <memory>

#include "support/error.hpp"
#include "support/hash.hpp"
#include "support/signals.hpp"

namespace bridge {
namespace {

void* open_libcurl() {
  for (const char* name : {"libcurl.so.4", "libcurl-gnutls.so.4"}) {
    if (void* library = ::dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
  }
  throw Error("a request over HTTP needs libcurl, which cannot be loaded: " + std::string(::dlerror()),
              "install it: the package is libcurl4 on Debian and Ubuntu, libcurl on Red Hat");
}

struct Libcurl {
  template <typename Function>
  Function* load(const char* name) const {
    void* function = ::dlsym(library, name);
    if (function == nullptr)
      throw Error(std::string("this machine's libcurl lacks ") + name, "install a newer one");
    return reinterpret_cast<Function*>(function);
  }

  void* library = open_libcurl();
  decltype(&curl_easy_init) init = load<decltype(curl_easy_init)>("curl_easy_init");
  decltype(&curl_easy_reset) reset = load<decltype(curl_easy_reset)>("curl_easy_reset");
  decltype(&curl_easy_setopt) set = load<decltype(curl_easy_setopt)>("curl_easy_setopt");
  decltype(&curl_easy_perform) perform = load<decltype(curl_easy_perform)>("curl_easy_perform");
  decltype(&curl_easy_getinfo) get = load<decltype(curl_easy_getinfo)>("curl_easy_getinfo");
  decltype(&curl_easy_cleanup) cleanup = load<decltype(curl_easy_cleanup)>("curl_easy_cleanup");
  decltype(&curl_easy_strerror) explain = load<decltype(curl_easy_strerror)>("curl_easy_strerror");
  decltype(&curl_slist_append) append = load<decltype(curl_slist_append)>("curl_slist_append");
  decltype(&curl_slist_free_all) free_list = load<decltype(curl_slist_free_all)>("curl_slist_free_all");
};

std::size_t collect_response(char* bytes, std::size_t /*one*/, std::size_t size, void* target) {
  constexpr std::size_t limit = 64 << 20;
  auto& text = *static_cast<std::string*>(target);
  return text.append(bytes, size).size() > limit ? 0 : size;
}

int abort_if_interrupted(void* /*data*/, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                         curl_off_t /*sent*/) {
  try {
    check_interrupt();
    return 0;
  } catch (const Interrupted&) {
    return 1;
  }
}

}  // namespace

std::string url_encode(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    const bool is_plain =
        std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_';
    encoded += is_plain ? std::string(1, letter) : "%" + to_hex({&letter, 1});
  }
  return encoded;
}

std::string HttpResponse::next_page() const {
  for (const auto& link : split(header("link"), '<')) {
    const auto [url, relation] = split_once(link, '>');
    if (contains(relation, "rel=\"next\"")) return url;
  }
  return {};
}

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<Seconds> HttpResponse::rate_limit_wait() const {
  if (status != 403 && status != 429) return std::nullopt;
  if (const auto seconds = parse_integer(header("retry-after"))) return Seconds(*seconds);
  if (header("x-ratelimit-remaining") == "0") {
    const auto reset = parse_integer(header("x-ratelimit-reset")).value_or(0);
    return Seconds(std::max<std::int64_t>(reset - unix_now(), 0) + 1);
  }
  if (status == 429 || contains(to_lower(body), "rate limit")) return Seconds(60);
  return std::nullopt;
}

HttpResponse http_request(const std::string& method, const std::string& url, const Strings& headers,
                          const std::string& body) {
  static const Libcurl curl;
  // The handle keeps its connections, which spares a poller a TLS handshake for each request.
  thread_local const std::unique_ptr<CURL, decltype(curl.cleanup)> request(curl.init(), curl.cleanup);
  curl.reset(request.get());
  std::unique_ptr<curl_slist, decltype(curl.free_list)> list(nullptr, curl.free_list);
  for (const auto& header : headers) list.reset(curl.append(list.release(), header.c_str()));

  HttpResponse response;
  std::string head;
  curl.set(request.get(), CURLOPT_URL, url.c_str());
  curl.set(request.get(), CURLOPT_CUSTOMREQUEST, method.c_str());
  curl.set(request.get(), CURLOPT_HTTPHEADER, list.get());
  curl.set(request.get(), CURLOPT_TIMEOUT, 60L);
  curl.set(request.get(), CURLOPT_NOSIGNAL, 1L);
  curl.set(request.get(), CURLOPT_WRITEFUNCTION, collect_response);
  curl.set(request.get(), CURLOPT_WRITEDATA, &response.body);
  curl.set(request.get(), CURLOPT_HEADERFUNCTION, collect_response);
  curl.set(request.get(), CURLOPT_HEADERDATA, &head);
  curl.set(request.get(), CURLOPT_XFERINFOFUNCTION, abort_if_interrupted);
  curl.set(request.get(), CURLOPT_NOPROGRESS, 0L);
  // libcurl repeats a request that a kept connection leaves unanswered, which is safe only for a GET.
  curl.set(request.get(), CURLOPT_FRESH_CONNECT, method == "GET" ? 0L : 1L);
  if (!body.empty() || method == "POST") curl.set(request.get(), CURLOPT_POSTFIELDS, body.c_str());
  if (const auto bundle = env_value("SSL_CERT_FILE"))
    curl.set(request.get(), CURLOPT_CAINFO, bundle->c_str());
  const CURLcode code = curl.perform(request.get());
  if (code == CURLE_ABORTED_BY_CALLBACK) throw Interrupted();
  if (code != CURLE_OK) return {.body = curl.explain(code)};

  curl.get(request.get(), CURLINFO_RESPONSE_CODE, &response.status);
  for (const auto& line : split_lines(head)) {
    const auto [name, value] = split_once(line, ':');
    response.headers[to_lower(name)] = trim(value);
  }
  return response;
}

}  // namespace bridge
