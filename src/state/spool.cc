#include "state/spool.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "state/batch_codec.h"

namespace millrace {
namespace {

// Large enough to keep an epoch's record short, and small enough to stay in cache.
constexpr size_t kPieceBytes = size_t{256} << 10;
constexpr size_t kFewRows = 128;

// Large rows come few to a batch too, and a sink encodes a batch at once. Each small file brings a label, and adding
// one copies the others.
bool has_room(const Batch& batch) {
  size_t bytes = 0;
  for (const ColumnPtr& column : batch.columns) {
    bytes += column->byte_size();
  }
  return batch.rows() < kBatchRecords && bytes < 4 * kBatchBytes && batch.split_labels->size() < kFewRows;
}

}  // namespace

void Spool::add(size_t lane, const Batch& batch) {
  Lane& target = lanes_[lane];
  put_batch(batch, target.buffer);
  target.buffered_rows += batch.rows();
  target.rows += batch.rows();
  if (target.buffer.size() >= kPieceBytes) {
    write_piece(target);
  }
}

void Spool::write_piece(Lane& lane) {
  if (!file_) {
    file_name_ = store_->new_rows_file();
    file_ = store_->storage().create(file_name_);
  }
  const std::string_view bytes = view(lane.buffer);
  file_->append(bytes);
  lane.pieces.push_back({.file = file_name_,
                         .offset = file_bytes_,
                         .bytes = bytes.size(),
                         .checksum = checksum(bytes),
                         .rows = std::exchange(lane.buffered_rows, 0)});
  file_bytes_ += bytes.size();
  bytes_ += bytes.size();
  lane.buffer.clear();
  if (file_bytes_ >= store_->storage().preferred_file_bytes()) {
    finish_file();
  }
}

void Spool::finish_file() {
  std::exchange(file_, nullptr)->finish();
  file_bytes_ = 0;
}

std::vector<Pieces> Spool::finish() {
  std::vector<Pieces> pieces;
  for (Lane& lane : lanes_) {
    if (!lane.buffer.empty()) {
      write_piece(lane);
    }
    pieces.push_back(std::exchange(lane.pieces, {}));
    lane.rows = 0;
  }
  if (file_) {
    finish_file();
  }
  bytes_ = 0;
  return pieces;
}

void load_rows(Storage& storage, const SealedDelivery& delivery, std::vector<Batch>& batches) {
  Bytes bytes;
  size_t used = 0;
  for (const Piece& piece : delivery.pieces) {
    bytes.resize(piece.bytes);
    const size_t size = storage.read_at(piece.file, piece.offset, bytes);
    WireReader in(view(bytes), absl::StrCat(storage.location(), "/", piece.file));
    in.require(size == piece.bytes && checksum(view(bytes)) == piece.checksum, "its checksum is wrong");
    while (!in.done()) {
      if (used == batches.size()) {
        batches.emplace_back(delivery.schema);
      }
      take_batch(in, batches[used]);
      // A trickle leaves a batch per row, and each batch costs far more memory than a row.
      if (used > 0 && batches[used].rows() <= kFewRows && has_room(batches[used - 1])) {
        batches[used - 1].append(batches[used]);
      } else {
        ++used;
      }
    }
  }
  batches.resize(used);
}

}  // namespace millrace
