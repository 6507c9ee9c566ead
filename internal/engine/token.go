// Package engine holds the token by which the public packages recognise the
// store's own calls. The packages below this one are the store's machinery: the
// manifest, the tree and its read path, the commit pipeline, the scheduler,
// recovery, transactions, checkpoints and the integrity checks.
package engine

// A Token is the first parameter of each function that a public package exports
// for the engine alone. Code outside this module cannot name the type, so it
// cannot call those functions, and they are no part of the compatibility
// promise. A Token has no size, so passing it costs nothing.
type Token struct{ _ struct{} }

// Only is the Token that the engine passes.
var Only Token

// Private is set by the root package, and read by package private. Its type is declared
// there, since it mentions the root's types, and the root imports this package.
var Private any
