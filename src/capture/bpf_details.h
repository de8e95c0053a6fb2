#pragma once

#include "base/byte_reader.h"
#include "capture/bpf/protocol.h"
#include "ingest/process_details.h"

namespace cairn {

// Reads a CAIRN_RECORD_DETAILS. `in` stands just after the cairn_record.
DetailsRecord ReadBpfDetails(const cairn_record& record, ByteReader in);

// BPF sees a cgroup's whole path. /proc gives the same only in the first cgroup namespace.
bool BpfSeesCgroupsAsProcDoes();

}  // namespace cairn
