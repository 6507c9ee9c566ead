package resp

// Fill waits for more input. Call it when Next returns no request. It invalidates
// every argument that Next has returned. An error is the source's or the meter's.
// The buffer exceeds spareBytes only if a single request needs that.
func (r *Reader) Fill(spareBytes int64) error {
	if err := r.makeRoom(int(min(spareBytes, pipelineBuffer))); err != nil {
		return err
	}
	n, err := r.src.Read(r.buf[len(r.buf):cap(r.buf)])
	r.buf = r.buf[:len(r.buf)+n]
	if n > 0 {
		return nil // if the error persists, the next read returns it again
	}
	return err
}

// Shrink gives back the memory that earlier requests needed, unless another has begun to arrive. Call it only before Fill.
func (r *Reader) Shrink() {
	if r.start == len(r.buf) && r.counted > 2*initialBuffer {
		r.Free()
	}
}

// Free discards the input that has not been returned, and releases all memory.
func (r *Reader) Free() {
	r.meter.Release(r.counted)
	*r = Reader{Limits: r.Limits, src: r.src, meter: r.meter}
}

// count makes the meter count the lists of arguments, and buffers of this size.
func (r *Reader) count(bufferBytes int) error {
	size := bufferBytes + max(cap(r.spans), cap(r.args))*argumentBytes
	if size < r.counted {
		r.meter.Release(r.counted - size)
	} else if size > r.counted {
		if err := r.meter.Reserve(size - r.counted); err != nil {
			return err
		}
	}
	r.counted = size
	return nil
}

func (r *Reader) makeRoom(pipelineBytes int) error {
	rest, size := r.buf[r.start:], cap(r.buf)
	switch {
	case size == 0:
		size = initialBuffer
	case len(rest) == size:
		size = r.grownSize(size)
	case size > pipelineBytes && len(rest) < initialBuffer:
		size = initialBuffer
	case size <= pipelineBytes/2 && len(r.buf) == size:
		size *= 2
	}
	if size != cap(r.buf) {
		if err := r.count(cap(r.buf) + size); err != nil {
			return err
		}
		r.buf, r.args = append(make([]byte, 0, size), rest...), nil
	} else if r.start > 0 {
		r.buf = append(r.buf[:0], rest...)
	}
	r.start = 0
	if r.missing == 0 && cap(r.spans) > maxRetainedArguments {
		r.spans, r.args = nil, nil
	}
	return r.count(size)
}

// grownSize returns the next size of a buffer that one request has filled. It is about twice the
// present one. Sizes lead up to that of a long argument exactly, so that its last step wastes nothing.
func (r *Reader) grownSize(size int) int {
	if r.needed <= size+size/4 {
		return size + min(size, max(r.Limits.RequestBytes-size, 0)+maxHeaderBytes)
	}
	next := r.needed + initialBuffer // with room for options
	for next/2 > size+size/4 {
		next /= 2
	}
	return next
}
