package bloom

// An Option adjusts a new filter. One that does not concern the kind of filter
// being made has no effect.
type Option func(*settings)

type settings struct {
	base
	expansion, tightening float64
}

func settingsOf(opts []Option) settings {
	s := settings{expansion: 2, tightening: 0.85}
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// WithSeed seeds the hash; the default is zero. Filters with different seeds
// err on different keys. The seed is part of the encoding, and is no defence
// against someone who crafts keys to collide: xxHash is not cryptographic.
func WithSeed(seed uint64) Option {
	return func(s *settings) { s.seed = seed }
}

// WithFixedEncoding turns off the compact encoding of sparse filters, so that
// the encoded length does not depend on the keys held. A Scalable still gets
// longer as it grows. The choice survives encoding and decoding.
func WithFixedEncoding() Option {
	return func(s *settings) { s.fixedEncoding = true }
}

// WithExpansion sets how many times as many keys each stage of a [Scalable]
// holds as the one before: from 1.1 to 16, by default 2. More gives fewer
// stages, so faster queries, but more memory reserved ahead of need.
func WithExpansion(factor float64) Option {
	return func(s *settings) { s.expansion = factor }
}

// WithTightening sets the rate of each stage of a [Scalable] as a share of the
// rate of the one before: from 0.1 to 0.99, by default 0.85. More spends extra
// memory on the first stages to save it on later ones.
func WithTightening(ratio float64) Option {
	return func(s *settings) { s.tightening = ratio }
}
