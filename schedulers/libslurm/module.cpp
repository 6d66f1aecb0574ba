#include "module.hpp"

#include <pwd.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>

#include <cerrno>
#include <map>
#include <memory>
#include <string>

// libslurm exports these, and its public header leaves them out.
extern "C" {
const char* slurm_job_state_string(uint32_t state);
void slurm_xfree(void** memory);
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(24, 5, 0)
const char* slurm_job_state_reason_string(int reason);
#define slurm_job_reason_string slurm_job_state_reason_string
#else
const char* slurm_job_reason_string(int reason);
#endif
}

namespace bridge::libslurm {
namespace {

// As scontrol asks. Earlier releases work out MIXED while they print.
constexpr uint16_t node_flags = SHOW_ALL | SHOW_DETAIL | SHOW_LOCAL |
                                (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0) ? SHOW_MIXED : 0);

template <typename Message>
using Owned = std::unique_ptr<Message, void (*)(Message*)>;

const std::string& user_name(uid_t id) {
  static std::map<uid_t, std::string> names;
  std::string& name = names[id];
  if (name.empty()) {
    const passwd* entry = ::getpwuid(id);
    name = entry != nullptr ? entry->pw_name : std::to_string(id);
  }
  return name;
}

bool is_in_queue(const job_info_t& job) {
  const auto state = job.job_state & JOB_STATE_BASE;
  return state == JOB_PENDING || state == JOB_RUNNING || state == JOB_SUSPENDED ||
         (job.job_state & (JOB_COMPLETING | JOB_STAGE_OUT)) != 0;
}

void print_job(const job_info_t& job, std::string& out) {
  const auto text = [&](const char* value) { out.append(value != nullptr ? value : "").push_back('\0'); };
  const auto number = [&](auto value) { out.append(std::to_string(value)).push_back('\0'); };
  number(job.array_job_id != 0 ? job.array_job_id : job.job_id);
  job.array_task_str != nullptr || job.array_task_id == NO_VAL ? text(job.array_task_str)
                                                               : number(job.array_task_id);
  text(job.user_name != nullptr ? job.user_name : user_name(job.user_id).c_str());
  text(job.account);
  text(job.qos);
  text(job.partition);
  text(slurm_job_state_string(job.job_state));
  text(job.state_desc != nullptr ? job.state_desc
                                 : slurm_job_reason_string(static_cast<int>(job.state_reason)));
  text(job.nodes);
  number(job.num_nodes);
  number(job.num_cpus);
  number(job.num_tasks);
  text(job.tres_alloc_str != nullptr ? job.tres_alloc_str : job.tres_req_str);
  text(job.tres_per_job);
  text(job.tres_per_node);
  text(job.tres_per_task);
  text(job.tres_per_socket);
  number(job.submit_time);
  number(job.start_time);
  job.time_limit >= NO_VAL ? text("UNLIMITED") : number(job.time_limit);
  number(job.priority);
  text(job.work_dir);
  text(job.name);
  out += '\n';
}

void take_text(char* text, std::string& out) {
  out.append(text != nullptr ? text : "").append("\n");
  slurm_xfree(reinterpret_cast<void**>(&text));
}

Answer failure(std::string& out) {
  if (errno == SLURM_NO_CHANGE_IN_DATA) return Answer::unchanged;
  out = slurm_strerror(errno);
  return Answer::failed;
}

/// Loads what has changed since the last load of this kind, and prints it.
template <typename Message, typename Print>
Answer refresh(int (*load)(time_t, Message**, uint16_t), void (*release)(Message*), uint16_t flags,
               std::string& out, const Print& print) {
  // Freeing a long queue takes as long as printing it, so that waits for the next load, if there is one.
  static Owned<Message> last(nullptr, release);
  Message* message = nullptr;
  if (load(last ? last->last_update : 0, &message, flags) != SLURM_SUCCESS) return failure(out);
  last.reset(message);
  for (uint32_t i = 0; i < message->record_count; ++i) print(*message, i);
  return Answer::text;
}

Answer answer(Topic topic, std::string& out) {
  switch (topic) {
    case Topic::jobs:
      return refresh(slurm_load_jobs, slurm_free_job_info_msg, SHOW_ALL | SHOW_LOCAL, out,
                     [&](job_info_msg_t& all, uint32_t i) {
                       if (is_in_queue(all.job_array[i])) print_job(all.job_array[i], out);
                     });
    case Topic::nodes:
      return refresh(slurm_load_node, slurm_free_node_info_msg, node_flags, out,
                     [&](node_info_msg_t& all, uint32_t i) {
                       if (all.node_array[i].name != nullptr)
                         take_text(slurm_sprint_node_table(&all.node_array[i], 1), out);
                     });
    case Topic::partitions:
      return refresh(slurm_load_partitions, slurm_free_partition_info_msg, SHOW_ALL | SHOW_LOCAL, out,
                     [&](partition_info_msg_t& all, uint32_t i) {
                       take_text(slurm_sprint_partition_info(&all.partition_array[i], 1), out);
                     });
  }
  out = "the module does not know this topic";
  return Answer::failed;
}

}  // namespace

extern "C" Answer slurm_bridge_query_1(Topic topic, const char** text, std::size_t* size) {
  [[maybe_unused]] static const bool started = (slurm_init(nullptr), true);
  static std::string out;
  out.clear();
  const Answer result = answer(topic, out);
  *text = out.data();
  *size = out.size();
  return result;
}

}  // namespace bridge::libslurm
