"""Warp kernels with known causes."""

import warp as wp

vec32 = wp.types.vector(32, float)
mat12 = wp.types.matrix((12, 12), float)


@wp.kernel(enable_backward=False)
def histogram(x: wp.array(dtype=float), out: wp.array(dtype=float), n: int):
    t = wp.tid()
    bins = vec32()
    for p in range(n):
        v = x[p * 256 + t]
        bins[int(v * 32.0)] += v  # cause: dynamic-index bins
    out[t] = wp.max(bins)


@wp.kernel(enable_backward=False)
def chain(m: wp.array(dtype=mat12), out: wp.array(dtype=mat12), n: int):
    t = wp.tid()
    acc = m[t]
    for p in range(n):
        acc = acc * m[p]  # cause: loop-not-unrolled acc
    out[t] = acc


@wp.kernel(enable_backward=False)
def heavy(x: wp.array(dtype=float), out: wp.array(dtype=float), n: int):
    t = wp.tid()
    row = vec32()
    for p in range(n):
        v = x[p * 256 + t]
        for i in range(32):
            r = row[i]  # cause: loop-not-unrolled row
            row[i] = wp.tanh(r) + wp.pow(v, r) + wp.pow(r, v) + wp.atan2(v, r) + wp.log(r) / v
    out[t] = wp.max(row)


@wp.kernel
def wave(x: wp.array(dtype=float), out: wp.array(dtype=float)):
    t = wp.tid()
    wp.printf("%f at %d\n", x[t], t)  # cause: printf
    out[t] = wp.sin(x[t])  # cause: math-slow-path


@wp.kernel(enable_backward=False)
def closest(mesh: wp.uint64, points: wp.array(dtype=wp.vec3), out: wp.array(dtype=int)):
    t = wp.tid()
    query = wp.mesh_query_point_no_sign(mesh, points[t], 1.0e6)  # cause: dynamic-index
    out[t] = query.face


@wp.func
def ahead(mesh: wp.uint64, start: wp.vec3, direction: wp.vec3):
    return wp.mesh_query_ray(mesh, start, direction, 1.0e6).face


@wp.kernel(enable_backward=False)
def shoot(mesh: wp.uint64, rays: wp.array(dtype=wp.vec3), out: wp.array(dtype=int)):
    t = wp.tid()
    out[t] = ahead(mesh, rays[0], rays[t])


@wp.kernel(enable_backward=False)
def touch(v: wp.array(dtype=wp.vec3), out: wp.array(dtype=int)):
    t = wp.tid()
    out[t] = wp.intersect_tri_tri(v[t], v[t + 1], v[t + 2], v[t + 3], v[t + 4], v[t + 5])


@wp.kernel(enable_backward=False, launch_bounds=(256, 8))
def bounded(m: wp.array(dtype=wp.mat44), out: wp.array(dtype=wp.mat44), n: int):
    t = wp.tid()
    acc = m[t]
    for p in range(n):
        acc = acc * m[p] + wp.transpose(acc)  # cause: launch-bounds acc
    out[t] = acc


@wp.kernel(enable_backward=False, cuda_max_registers=32)
def capped(m: wp.array[wp.mat44], out: wp.array[wp.mat44], n: int):
    t = wp.tid()
    out[t] = m[t] * m[n] * wp.inverse(m[t + 1])  # cause: register-cap


@wp.kernel(enable_backward=False)
def fixed(x: wp.array[int], out: wp.array[int], n: int):
    seen = wp.zeros(shape=(24,), dtype=wp.int32)
    for p in range(n):
        seen[x[p]] += p  # cause: dynamic-index seen
    out[0] = seen[3]


if __name__ == "__main__":
    wp.compile_aot_module(__name__, arch=90, use_ptx=False)
