package inventory

// SetBatchSize makes the reader read any fleet in batches of some clusters.
func (r *Reader) SetBatchSize(size int) { r.batchSize = size }

// HasGivenUpOnBatches reports whether a reading in batches had to be repeated in one piece.
func (r *Reader) HasGivenUpOnBatches() bool { return r.isEntangled }
