//go:build !race

package durability

const stride = 1
