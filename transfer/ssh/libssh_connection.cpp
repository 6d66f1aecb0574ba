#include "transfer/ssh/libssh_connection.hpp"

#include <poll.h>
#include <unistd.h>

#include "support/environment.hpp"
#include "support/log.hpp"
#include "transfer/ssh/known_hosts.hpp"
#include "transfer/ssh/libssh_channel.hpp"

namespace bridge {
namespace {

class LibsshConnection final : public Connection {
public:
  explicit LibsshConnection(SshSettings settings) : settings_(std::move(settings)), session_(ssh_new()) {}
  ~LibsshConnection() override { ssh_disconnect(session_.get()); }

  void shake_hands(const KnownHosts& known) {
    const auto set = [&](ssh_options_e option, const void* value) {
      ssh_options_set(session_.get(), option, value);
    };
    const bool read_config = false;
    const int no_delay = 1;
    set(SSH_OPTIONS_PROCESS_CONFIG, &read_config);
    set(SSH_OPTIONS_HOST, settings_.host_name.c_str());
    set(SSH_OPTIONS_PORT, &settings_.port);
    set(SSH_OPTIONS_USER, settings_.user.c_str());
    set(SSH_OPTIONS_NODELAY, &no_delay);
    set(SSH_OPTIONS_HOSTKEYS, known.preferred_algorithms().c_str());
    // Processors do AES-GCM several times faster than libssh's first choice.
    for (const auto direction : {SSH_OPTIONS_CIPHERS_C_S, SSH_OPTIONS_CIPHERS_S_C}) {
      set(direction,
          "aes128-gcm@openssh.com,aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr,aes128-"
          "ctr");
    }
    ssh_set_blocking(session_.get(), 0);
    if (repeat_while(session_.get(), SSH_AGAIN, [&] { return ssh_connect(session_.get()); }) != SSH_OK)
      fail();
    ssh_key key = nullptr;
    if (ssh_get_server_publickey(session_.get(), &key) != SSH_OK) fail();
    known.verify(SshKey(key));
  }

  void log_in(const SshKey& named_key, const std::optional<std::string>& passphrase) {
    if (named_key && offer(named_key)) return;
    if (named_key) give_up(key_refused(settings_, "the key " + key_fingerprint(named_key)));
    Strings offered;
    std::optional<Error> unusable;
    bool names_agent_key = false;
    for (const auto& file : settings_.identities) {
      if (::access(file.c_str(), R_OK) != 0) {
        names_agent_key = names_agent_key || ::access((file.string() + ".pub").c_str(), R_OK) == 0;
        continue;
      }
      SshKey key;
      try {
        key = load_private_key(read_file(file, 1 << 20), passphrase, file);
      } catch (const Error& error) {
        unusable = error;
        continue;
      }
      if (offer(key)) return;
      offered.push_back("the key " + file.string());
    }
    // The agent may hold a key whose file is locked, or of which only the public half is here.
    if (env_value("SSH_AUTH_SOCK") && settings_.allows_agent &&
        (!settings_.identities_only || unusable || names_agent_key)) {
      if (attempt([&] { return ssh_userauth_agent(session_.get(), nullptr); })) return;
      offered.emplace_back("the agent's keys");
    }
    if (methods_ == 0 && attempt([&] { return ssh_userauth_none(session_.get(), nullptr); })) return;
    if (unusable && may_prompt() && find_program("ssh")) throw NeedsOpenSsh("a passphrase or a security key");
    if (!offered.empty()) give_up(key_refused(settings_, join(offered, " and ")));
    give_up(unusable.value_or(
        Error("there is no SSH key to offer " + settings_.description(),
              "give --identity FILE, put the key's text in SLURM_BRIDGE_SSH_KEY, or start ssh-agent")));
  }

  std::unique_ptr<CommandStream> exec(const std::string& command) override {
    return open_libssh_channel(session_.get(), ssh_channel_request_exec, command);
  }

  std::unique_ptr<CommandStream> subsystem(const std::string& name) override {
    return open_libssh_channel(session_.get(), ssh_channel_request_subsystem, name);
  }

  int interact(const Session& session) override { return run_libssh_session(session_.get(), session); }

private:
  [[noreturn]] void fail() const {
    const std::string cause = ssh_get_error(session_.get());
    if (contains(cause, "kex error")) throw NeedsOpenSsh("other algorithms");
    throw_unreachable(settings_,
                      cause.empty() ? "no answer within " + format_duration(silence_limit()) : cause);
  }

  /// Called when no key has worked. Hands over to OpenSSH if the server and the config allow another way to
  /// log in.
  [[noreturn]] void give_up(const Error& otherwise) const {
    if ((methods_ & SSH_AUTH_METHOD_GSSAPI_MIC) != 0 && settings_.allows_kerberos && find_program("ssh"))
      throw NeedsOpenSsh("Kerberos");
    if ((methods_ & (SSH_AUTH_METHOD_PASSWORD | SSH_AUTH_METHOD_INTERACTIVE)) != 0 && may_prompt() &&
        find_program("ssh"))
      throw NeedsOpenSsh("a password");
    throw Error(otherwise);
  }

  bool offer(const SshKey& key) {
    return attempt([&] { return ssh_userauth_publickey(session_.get(), nullptr, key.get()); });
  }

  bool attempt(const std::function<int()>& method) {
    const int result = repeat_while(session_.get(), SSH_AUTH_AGAIN, method);
    if (result == SSH_AUTH_SUCCESS) return true;
    if (result == SSH_AUTH_PARTIAL) throw NeedsOpenSsh(std::string(second_factor));
    if (contains(ssh_get_error(session_.get()), "Too many authentication failures")) return false;
    if (result != SSH_AUTH_DENIED) fail();
    methods_ = ssh_userauth_list(session_.get(), nullptr);
    if (methods_ != 0 && (methods_ & SSH_AUTH_METHOD_PUBLICKEY) == 0)
      throw NeedsOpenSsh("a login without a key");
    return false;
  }

  SshSettings settings_;
  Handle<ssh_session_struct, ssh_free> session_;
  /// The ways to log in that the server named in its last refusal.
  int methods_ = 0;
};

}  // namespace

std::unique_ptr<Connection> connect_libssh(const Endpoint& endpoint, const SshSettings& settings) {
  if (!settings.openssh_feature.empty()) throw NeedsOpenSsh(settings.openssh_feature);
  const KnownHosts known(known_hosts_text(endpoint, settings), settings.known_hosts_name());
  if (known.needs_authority()) throw NeedsOpenSsh("@cert-authority");
  const SshKey named_key = load_named_key(endpoint);
  auto connection = std::make_unique<LibsshConnection>(settings);
  connection->shake_hands(known);
  connection->log_in(named_key, endpoint.passphrase);
  return connection;
}

void verify_host_key(const Endpoint& endpoint, const SshSettings& settings) {
  LibsshConnection(settings).shake_hands({known_hosts_text(endpoint, settings), settings.known_hosts_name()});
}

}  // namespace bridge
