// The operators of `NetBuilder`. The C++ class includes this list, and the Python class is made
// from it, with the same names, defaults and comments.

// Creation.

/// A name among the dims, as in `{"batch", 128}`, is a size that each run decides.
Value create_input(DType dtype, Shape shape, const std::string& name);
/// Returns x, which `build` without outputs will call by this name.
Value named(const Value& x, const std::string& name);
/// Keeps a copy of the tensor.
Value constant(const Tensor& tensor);
/// Converts as `Scalar::cast` does. A number may leave the dtype to its own type; text may not.
Value fill_constant(const Shape& shape, const std::variant<Scalar, std::string>& value,
                    std::optional<DType> dtype = std::nullopt);
/// From `start` to before `stop`. It is exact if all three are integers.
Value arange(Scalar start, Scalar stop, Scalar step, DType dtype);
/// Inserts a dim of `depth` at `axis`. `on_value` and `off_value` have one element each.
Value one_hot(const Value& indices, const Value& on_value, const Value& off_value, int64_t depth,
              int axis = -1, DType dtype = DType::f32);

// Random tensors, which are the same in every run. A seed of 0 differs from call to call.

Value gaussian_random(const Shape& shape, double mean = 0, double std = 1, int64_t seed = 0,
                      DType dtype = DType::f32);
/// In [min, max). The first `diag_num` multiples of `diag_step + 1`, as row-major positions, hold
/// `diag_val`.
Value uniform_random(const Shape& shape, double min = -1, double max = 1, int64_t seed = 0,
                     DType dtype = DType::f32, int64_t diag_num = 0, int64_t diag_step = 0,
                     double diag_val = 1);
/// In [min, max).
Value randint(const Shape& shape, int64_t min, int64_t max, int64_t seed = 0,
              DType dtype = DType::i64);

// Functions of one element.

Value identity(const Value& x);
Value negative(const Value& x);
Value abs(const Value& x);
Value sign(const Value& x);
Value reciprocal(const Value& x);
Value sqrt(const Value& x);
Value rsqrt(const Value& x);
Value cbrt(const Value& x);
Value exp(const Value& x);
Value erf(const Value& x);
Value log(const Value& x);
Value log2(const Value& x);
Value log10(const Value& x);
Value sin(const Value& x);
Value cos(const Value& x);
Value tan(const Value& x);
Value asin(const Value& x);
Value acos(const Value& x);
Value atan(const Value& x);
Value sinh(const Value& x);
Value cosh(const Value& x);
Value asinh(const Value& x);
Value acosh(const Value& x);
Value atanh(const Value& x);
Value floor(const Value& x);
Value ceil(const Value& x);
Value trunc(const Value& x);
/// Ties go away from zero.
Value round(const Value& x);
Value is_nan(const Value& x);
Value is_inf(const Value& x);
Value is_finite(const Value& x);
Value logical_not(const Value& x);
Value bitwise_not(const Value& x);
/// The number of leading zero bits.
Value clz(const Value& x);
/// The number of set bits.
Value popc(const Value& x);

// Activations. `Activation` has their formulas' parameters.

Value activation(const Value& x, const Activation& activation);
Value relu(const Value& x);
Value relu6(const Value& x, double threshold = 6);
Value leaky_relu(const Value& x, double alpha = 0.02);
Value clip(const Value& x, double min, double max);
Value sigmoid(const Value& x);
Value hard_sigmoid(const Value& x, double slope = 0.2, double offset = 0.5);
Value tanh(const Value& x);
Value gelu(const Value& x, bool approximate = false);
Value swish(const Value& x, double beta = 1);
Value hard_swish(const Value& x, double threshold = 6, double scale = 6, double offset = 3);
Value softplus(const Value& x);
Value mish(const Value& x, double threshold = 20);

// Functions of two elements. With an `axis`, dim 0 of the operand of lower rank meets that dim of
// the other. Otherwise they broadcast as in NumPy. An integer divisor of 0 fails the run.

Value add(const Value& x, const Value& y, int axis = -1);
Value elementwise_add(const Value& x, const Value& y, int axis = -1);
Value subtract(const Value& x, const Value& y, int axis = -1);
Value multiply(const Value& x, const Value& y, int axis = -1);
Value elementwise_mul(const Value& x, const Value& y, int axis = -1);
/// Integers round toward zero.
Value divide(const Value& x, const Value& y, int axis = -1);
Value floor_divide(const Value& x, const Value& y, int axis = -1);
/// With the sign of y.
Value mod(const Value& x, const Value& y, int axis = -1);
/// The same as `mod`.
Value remainder(const Value& x, const Value& y, int axis = -1);
Value pow(const Value& x, const Value& y, int axis = -1);
/// The angle whose tangent is x / y.
Value atan2(const Value& x, const Value& y, int axis = -1);
Value max(const Value& x, const Value& y, int axis = -1);
Value min(const Value& x, const Value& y, int axis = -1);
Value equal(const Value& x, const Value& y, int axis = -1);
Value not_equal(const Value& x, const Value& y, int axis = -1);
Value greater_than(const Value& x, const Value& y, int axis = -1);
Value greater_equal(const Value& x, const Value& y, int axis = -1);
Value less_than(const Value& x, const Value& y, int axis = -1);
Value less_equal(const Value& x, const Value& y, int axis = -1);
Value logical_and(const Value& x, const Value& y, int axis = -1);
Value logical_or(const Value& x, const Value& y, int axis = -1);
Value logical_xor(const Value& x, const Value& y, int axis = -1);
Value bitwise_and(const Value& x, const Value& y, int axis = -1);
Value bitwise_or(const Value& x, const Value& y, int axis = -1);
Value bitwise_xor(const Value& x, const Value& y, int axis = -1);
Value left_shift(const Value& x, const Value& y, int axis = -1);
/// Keeps the sign.
Value right_shift(const Value& x, const Value& y, int axis = -1);
/// Shifts in zeros.
Value logical_right_shift(const Value& x, const Value& y, int axis = -1);

// Other elementwise operators.

Value select(const Value& condition, const Value& x, const Value& y);
/// `scale * x + bias`, or else `scale * (x + bias)`.
Value scale(const Value& x, double scale = 1, double bias = 0, bool bias_after_scale = true);
Value sum(const Values& inputs);
/// `|x - y| <= atol + rtol * |y|`. An infinity is close only to itself.
Value isclose(const Value& x, const Value& y, double rtol = 1e-5, double atol = 1e-8,
              bool equal_nan = false);
/// `x * (1 - dropout_prob)`, or x for "upscale_in_train".
Value dropout_infer(const Value& x, double dropout_prob = 0.5,
                    const std::string& dropout_implementation = "downgrade_in_infer");
Value cast(const Value& x, DType dtype);
/// The same bytes. A narrower dtype appends a dim, and a wider one consumes the last.
Value bitcast_convert(const Value& x, DType dtype);

// Reductions and ordering. An empty `dim` stands for all. Sorting is stable, with NaN largest.

Value reduce_sum(const Value& x, const Ints& dim = {}, bool keep_dim = false);
Value reduce_prod(const Value& x, const Ints& dim = {}, bool keep_dim = false);
Value reduce_mean(const Value& x, const Ints& dim = {}, bool keep_dim = false);
Value reduce_max(const Value& x, const Ints& dim = {}, bool keep_dim = false);
Value reduce_min(const Value& x, const Ints& dim = {}, bool keep_dim = false);
Value reduce_all(const Value& x, const Ints& dim = {}, bool keep_dim = false);
Value reduce_any(const Value& x, const Ints& dim = {}, bool keep_dim = false);
/// int32, and the first of equals.
Value argmax(const Value& x, int axis = 0, bool keep_dim = false);
Value argmin(const Value& x, int axis = 0, bool keep_dim = false);
Value sort(const Value& x, int axis = -1, bool is_ascend = true);
/// Returns the indices that sort x, and each element's rank. Both are int32.
Values argsort(const Value& x, int axis = -1, bool is_ascend = true);
/// Returns the values, best first, and their int64 indices. `k` is capped at the dim.
Values top_k(const Value& x, int64_t k, int axis = -1, bool largest = true);
/// The int64 coordinates of the elements that are not zero, as [count, rank]. Each run decides the
/// count.
Value nonzero(const Value& x);

// Shapes.

/// A 0 keeps that dim of x, and one -1 takes what remains. `shape_tensor`, a vector of integers,
/// overrides `shape`, and `shape_list`, with one integer in each, overrides both. They may be
/// inputs, which each run reads.
Value reshape(const Value& x, const Shape& shape, const Value& shape_tensor = {},
              const Values& shape_list = {});
/// Returns that, and an empty tensor whose dims are 0 and then those of x.
Values reshape2(const Value& x, const Shape& shape, const Value& shape_tensor = {},
                const Values& shape_list = {});
/// No axes stand for all dims that are 1.
Value squeeze(const Value& x, const Ints& axes = {});
/// The axes are positions in the result.
Value expand_dims(const Value& x, const Ints& axes);
/// Dim `d` of the result is dim `axis[d]` of x.
Value transpose(const Value& x, const Ints& axis);
Value reverse(const Value& x, const Ints& axis);
/// The same as `reverse`.
Value flip(const Value& x, const Ints& axes);
/// Dim `d` of x becomes dim `broadcast_axes[d]`. Without them, the last dims meet.
Value broadcast_to(const Value& x, const Shape& out_shape, const Ints& broadcast_axes = {});
Value concat(const Values& parts, int axis = 0);
/// One entry is the number of equal parts. Several are sizes, of which one may be -1.
Values split(const Value& x, const Ints& num_or_sections, int axis = 0);
/// Each element `repeats` times in a row.
Value repeat(const Value& x, int64_t repeats, int axis);

// Indexing. An index out of range fails the run.

/// Python's `start:end:stride` along each of `axes`, which default to 0, 1, ... The dims in
/// `decrease_axis` must then be 1, and are dropped.
Value slice(const Value& x, const Ints& axes, const Ints& starts, const Ints& ends,
            const Ints& strides = {}, const Ints& decrease_axis = {});
/// A copy of x with that slice replaced.
Value slice_assign(const Value& x, const Value& assign, const Ints& axes, const Ints& starts,
                   const Ints& ends, const Ints& strides = {});
/// Replaces `axis` by the dims of `index`.
Value gather(const Value& x, const Value& index, int axis = 0);
/// Each row of `index` picks a slice by the first dims of x.
Value gather_nd(const Value& x, const Value& index);
/// A copy of x whose slice `index[j]` is slice `j` of `updates`. The last of repeats wins.
Value scatter_assign(const Value& x, const Value& updates, const Value& index, int axis = 0);
Value scatter_add(const Value& x, const Value& updates, const Value& index, int axis = 0);
/// The last dim of `ids` is 1, and becomes the table's width. `padding_idx` gives a row of zeros.
Value lookup_table(const Value& table, const Value& ids, int64_t padding_idx = -1);
/// Appends the table's width to the dims of `ids`.
Value lookup_table_v2(const Value& table, const Value& ids, int64_t padding_idx = -1);

// Linear algebra.

Value matmul(const Value& x, const Value& y, bool trans_x = false, bool trans_y = false,
             double alpha = 1);
/// Sees each operand as a matrix whose rows are its first dims. With `is_infer`, y is transposed.
Value mul(const Value& x, const Value& y, int x_num_col_dims = 1, int y_num_col_dims = 1,
          bool is_infer = false);
Value fc(const Value& x, const Value& weight, const Value& bias = {}, int in_num_col_dims = 1,
         const Activation& activation = {});
/// A run fails if a matrix is not positive definite.
Value cholesky(const Value& x, bool upper = false);
/// The X of A * X = B, or else of X * A = B. Batch dims broadcast.
Value triangular_solve(const Value& a, const Value& b, bool left_side = true, bool upper = false,
                       bool transpose_a = false, bool unit_diagonal = false);

// Images. `data_format` is "NCHW" or "NHWC", and a weight is [out, in / groups, height, width] in
// both. `paddings` is height and width, or top, left, bottom and right. `padding_algorithm` is
// "EXPLICIT", "VALID" or "SAME".

/// In any number of dims. With a `conv_type` of "backward_data", the operands are the weight and
/// the result's gradient. With "backward_filter", they are the input and that gradient. Both give
/// the gradient of the missing one, whose shape is `output_shape`.
Value conv(const Value& lhs, const Value& rhs, const Ints& strides = {}, const Ints& paddings = {},
           const Ints& dilations = {}, int64_t groups = 1, const std::string& conv_type = "forward",
           const std::string& data_format = "NCHW",
           const std::string& padding_algorithm = "EXPLICIT", const Shape& output_shape = {});
Value conv2d(const Value& x, const Value& weight, const Ints& strides = {1, 1},
             const Ints& paddings = {0, 0}, const Ints& dilations = {1, 1}, int64_t groups = 1,
             const std::string& data_format = "NCHW",
             const std::string& padding_algorithm = "EXPLICIT");
/// There is a group for each channel, and `groups` must be 1 or say so.
Value depthwise_conv2d(const Value& x, const Value& weight, const Ints& strides = {1, 1},
                       const Ints& paddings = {0, 0}, const Ints& dilations = {1, 1},
                       int64_t groups = 1, const std::string& data_format = "NCHW",
                       const std::string& padding_algorithm = "EXPLICIT");
/// The weight is [in, out / groups, height, width].
Value conv2d_transpose(const Value& x, const Value& weight, const Ints& strides = {1, 1},
                       const Ints& paddings = {0, 0}, const Ints& dilations = {1, 1},
                       int64_t groups = 1, const std::string& data_format = "NCHW",
                       const std::string& padding_algorithm = "EXPLICIT",
                       const Ints& output_padding = {0, 0});
/// "max" or "avg". If `exclusive`, padding is not counted. If `adaptive`, `ksize` is the result's
/// height and width.
Value pool2d(const Value& x, const std::string& pooling_type, const Ints& ksize,
             const Ints& strides = {1, 1}, const Ints& paddings = {0, 0}, bool ceil_mode = false,
             bool exclusive = true, bool global_pooling = false,
             const std::string& data_format = "NCHW", bool adaptive = false,
             const std::string& padding_algorithm = "EXPLICIT");
/// NCHW to a new height and width, by "nearest", "bilinear" or "bicubic".
Value resize(const Value& x, const Shape& out_shape, const std::string& mode = "bilinear");

// Normalisation.

Value softmax(const Value& x, const Ints& axes = {-1});
/// Returns y. Unless `is_test`, y uses the batch's statistics, and is followed by the batch's
/// mean and variance, and by the new running ones: `momentum * old + (1 - momentum) * batch`.
Values batch_norm(const Value& x, const Value& scale, const Value& bias, const Value& mean,
                  const Value& variance, double epsilon = 1e-5, double momentum = 0.9,
                  const std::string& data_layout = "NCHW", bool is_test = false);
/// Over the dims from `begin_norm_axis` on, for which `scale` and `bias` have an element each.
Value layer_norm(const Value& x, const Value& scale = {}, const Value& bias = {},
                 double epsilon = 1e-5, int begin_norm_axis = -1);

// Attention, signals and quantisation, with the meanings of ONNX's operators.

/// Over [batch, heads, steps, size]. `mask` is a boolean or a bias. A `scale` of 0 is the usual
/// one.
Value attention(const Value& query, const Value& key, const Value& value, const Value& mask = {},
                bool is_causal = false, double scale = 0);
/// From [..., samples, 1 or 2] to [..., bins, 2], with the real and imaginary parts last.
Value dft(const Value& x, int64_t length, bool inverse = false, bool onesided = false);
/// To the dtype of `zero_point`. Both parameters are one number, or a vector along `axis`.
Value quantize_linear(const Value& x, const Value& scale, const Value& zero_point, int axis = 1);
Value dequantize_linear(const Value& x, const Value& scale, const Value& zero_point = {},
                        int axis = 1);

// Ragged sequences. A recurrent weight is declared [D, 3D], but holds a [D, 2D] block for the
// update and reset gates and then a [D, D] block for the candidate.

/// `input` is already projected, to [rows, 3D].
Value gru(const Value& input, const Value& weight, const Value& bias = {}, const Value& h0 = {},
          const GruOptions& options = {});
Value fusion_gru(const Value& x, const Value& weight_x, const Value& weight_h,
                 const Value& bias = {}, const Value& h0 = {}, const GruOptions& options = {});
/// Stacked bidirectional layers. The lists hold each layer's forward and then its reverse tensor.
Value multi_gru(const Value& x, const Values& weight_x, const Values& weight_h,
                const Values& bias = {}, bool origin_mode = false);
/// A row for each sequence, by "AVERAGE", "SUM", "SQRT", "MAX", "FIRST" or "LAST".
Value sequence_pool(const Value& x, const std::string& pooltype = "AVERAGE", double pad_value = 0);
/// For each element of the "MAX" pool, its first row in x as int32, or -1 if there is none.
Value sequence_max_index(const Value& x);
/// The best tag for each row, as int64 [rows, 1]. `transition` is [tags + 2, tags]: the start
/// scores, the end scores, and then the score of each tag after each. With `length`, `emission`
/// is [batch, steps, tags] and the result [batch, steps]. With `label`, it is 1 where both agree.
Value crf_decoding(const Value& emission, const Value& transition, const Value& label = {},
                   const Value& length = {});

// Padded sequences. Past its length, a sequence yields zeros.

/// Stacked layers of "GRU", "LSTM", "RNN_TANH" or "RNN_RELU" over [steps, batch, width], with
/// PyTorch's gates. `weight_list` has the input and recurrent weight of each layer and direction,
/// and then their biases. Returns the output and then the final states, which like `pre_state`
/// are h and an LSTM's c, each [layers * directions, batch, hidden].
Values rnn(const Value& x, const std::string& mode, const Values& weight_list,
           const Values& pre_state = {}, const Value& sequence_length = {}, int64_t num_layers = 1,
           bool is_bidirec = false);
/// `rnn` in the mode "LSTM".
Values lstm(const Value& x, const Values& weight_list, const Values& pre_state = {},
            const Value& sequence_length = {}, int64_t num_layers = 1, bool is_bidirec = false);
/// From [batch, steps, tags] and [tags, tags], returns the scores and the paths, which are as
/// long as the longest sequence. The last two rows of `transition` may score the end and start.
Values viterbi_decode(const Value& input, const Value& transition, const Value& length,
                      bool include_bos_eos_tag = true);

// Gradients.

/// For each of `inputs`, the gradient of the sum of all `outputs[n] * seeds[n]`. No seeds stand
/// for ones. Throws `UnsupportedError` for a way through a branch, a loop, a sort or a
/// factorisation, and for an input that is a view of a value which is also read another way.
Values gradients(const Values& outputs, const Values& inputs, const Values& seeds = {});
Value relu_grad(const Value& dout, const Value& out);
/// Returns dx and dy.
Values elementwise_add_grad(const Value& dout, const Value& x, const Value& y, int axis = -1);
/// `xshape` is the second result of `reshape2`.
Value reshape2_grad(const Value& dout, const Value& xshape);
/// `y` is the result of `pool2d` with the same attributes.
Value pool2d_grad(const Value& x, const Value& y, const Value& dy, const std::string& pooling_type,
                  const Ints& ksize, const Ints& strides = {1, 1}, const Ints& paddings = {0, 0},
                  bool ceil_mode = false, bool exclusive = true, bool global_pooling = false,
                  const std::string& data_format = "NCHW", bool adaptive = false,
                  const std::string& padding_algorithm = "EXPLICIT");
/// Returns dx, dscale and dbias, from the batch's statistics as `batch_norm` returned them.
Values batch_norm_grad(const Value& dy, const Value& x, const Value& scale, const Value& save_mean,
                       const Value& save_variance, double epsilon = 1e-5,
                       const std::string& data_layout = "NCHW");
