// The tape: records tracked steps, and goes back over them.
//
// Each piece of tracked memory has an account, which holds its gradient as a vector. Going back, a
// step takes its result's part out of that, and pays into those of its inputs. The tape keeps only
// the *places* of inputs and results, so their memory is free unless a step has saved it.
#include "nn/train/tape.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct account {
  uint64_t storage; ///< Its serial number.
  int64_t count;
  bool is_variable;
  uint64_t tape;       ///< The serial number of the last that tracked it.
  wa_tensor *gradient; ///< The pass's, or NULL for zeros.
};

/// Where a tensor lies in its memory. No two of its elements are in one place.
struct place {
  struct account *account; ///< NULL if it is not tracked.
  wa_tensor view;          ///< Without an address.
  int64_t offset;
};

struct node {
  const char *name;
  void (*backward)(wa_pass *pass, wa_backward *step);
  struct place result, inputs[WA_MAX_OPERANDS];
  bool opens_account; ///< So no earlier step needs the rest of the result's gradient.
  bool reads_spent;   ///< An input is a result of a tape that has been used up.
  bool allows_tf32;
  wa_tensor *saved[WA_MAX_OPERANDS];
  alignas(max_align_t) char context[];
};

struct wa__tape {
  uint64_t serial; ///< A new one after each way back.
  void *accounts;  ///< A tree of tsearch().
  struct wa__list nodes;
  const struct node *current; ///< The one whose backward is running.
};

static _Atomic uint64_t tapes;

void wa__tape_free(struct wa__tape *tape) {
  if (!tape)
    return;
  for (size_t i = 0; i < tape->nodes.count; i++)
    free(tape->nodes.items[i]);
  free(tape->nodes.items);
  tdestroy(tape->accounts, free);
  free(tape);
}

static struct wa__storage *storage_of(const wa_tensor *x) {
  return ((const struct wa__tensor *)x)->storage;
}

// Accounts.

static int compare(const void *left, const void *right) {
  const struct account *a = left, *b = right;
  return (a->storage > b->storage) - (a->storage < b->storage);
}

static struct account *find_account(const wa_pass *pass, const wa_tensor *x) {
  struct account key = {.storage = storage_of(x)->serial};
  struct account **found = pass->tape ? tfind(&key, &pass->tape->accounts, compare) : nullptr;
  return found ? *found : nullptr;
}

static bool is_on_tape(const wa_pass *pass, const wa_tensor *x) {
  const struct account *account = x ? find_account(pass, x) : nullptr;
  return wa__is_variable(x) || (account && account->tape == pass->tape->serial);
}

// A result of a tape that has been used up counts too, so that it cannot pass for a constant.
bool wa__is_tracked(const wa_pass *pass, const wa_tensor *x) {
  return wa__is_tracking(pass) && x && (wa__is_variable(x) || find_account(pass, x));
}

static struct account *open_account(wa_pass *pass, const wa_tensor *x) {
  if (!pass->tape && (pass->tape = calloc(1, sizeof *pass->tape)))
    pass->tape->serial = ++tapes;
  struct account *account = find_account(pass, x);
  if (!account && pass->tape && (account = malloc(sizeof *account))) {
    const struct wa__storage *storage = storage_of(x);
    *account = (struct account){storage->serial, storage->count, storage->is_variable, 0, nullptr};
    if (!tsearch(account, &pass->tape->accounts, compare)) {
      free(account);
      account = nullptr;
    }
  }
  if (!account)
    return wa__pass_fail(pass, -ENOMEM, "out of memory");
  account->tape = pass->tape->serial;
  return account;
}

static struct place place_of(wa_pass *pass, const wa_tensor *x) {
  int64_t offset = ((char *)x->data - storage_of(x)->start) / wa__item_bytes(x->type);
  struct place place = {open_account(pass, x), *x, offset};
  place.view.data = nullptr;
  return place;
}

static bool is_whole(const struct place *place) {
  return wa__elements(&place->view.dims) == place->account->count;
}

/// The place's part of a vector that is laid out as its memory.
static wa_tensor part_of(const struct place *place, const wa_tensor *vector) {
  wa_tensor part = place->view;
  part.data = (char *)vector->data + (place->offset * wa__item_bytes(part.type));
  return part;
}

static wa_tensor *view_part(wa_pass *pass, const struct place *place, wa_tensor *vector) {
  if (!vector)
    return nullptr;
  wa_tensor part = part_of(place, vector);
  return wa__view(pass, vector, &part);
}

static wa_tensor *view_vector(wa_pass *pass, wa_tensor *x, void *start, int64_t count) {
  return wa__view(pass, x, &(wa_tensor){start, x->type, x->device, WA_DIMS(count), {1}});
}

wa_tensor *wa__whole_memory(wa_pass *pass, wa_tensor *x) {
  return view_vector(pass, x, storage_of(x)->start, storage_of(x)->count);
}

bool wa__is_sole(const wa_pass *pass, const wa_tensor *x) {
  return ((const struct wa__tensor *)x)->references == 1 && storage_of(x)->references == 1 &&
         storage_of(x)->maker == pass->serial;
}

static void set_gradient(wa_pass *pass, struct account *account, wa_tensor *vector) {
  wa_pass_discard(pass, account->gradient);
  account->gradient = vector;
}

/// Gives the account a gradient that can be written over.
static bool unshare(wa_pass *pass, struct account *account) {
  if (!wa__is_sole(pass, account->gradient))
    set_gradient(pass, account, wa_nn_cast(pass, account->gradient, account->gradient->type));
  return wa__pass_ok(pass);
}

/// A variable's gradient outlives the way back, so no later write elsewhere may change it.
static void settle(wa_pass *pass, struct account *account) {
  if (wa__pass_ok(pass) && account && account->is_variable)
    unshare(pass, account);
}

static bool is_laid_out_as(const wa_tensor *x, const wa_tensor *model) {
  bool is_same = x->type == model->type;
  for (int axis = 0; axis < x->dims.rank; axis++)
    is_same &= x->dims.size[axis] == 1 || x->strides[axis] == model->strides[axis];
  return is_same;
}

static void pay_first(wa_pass *pass, const struct place *place, wa_tensor *amount) {
  struct account *account = place->account;
  if (is_whole(place) && is_laid_out_as(amount, &place->view)) {
    account->gradient = view_vector(pass, amount, amount->data, account->count);
    storage_of(amount)->keeper = pass->tape->serial;
    return;
  }
  account->gradient = wa_nn_empty(pass, place->view.type, WA_DIMS(account->count));
  if (!account->gradient)
    return;
  if (!is_whole(place))
    wa__fill(pass, account->gradient, 0);
  wa_tensor part = part_of(place, account->gradient);
  wa__copy(pass, &part, amount);
}

static void pay_more(wa_pass *pass, const struct place *place, wa_tensor *amount) {
  struct account *account = place->account;
  wa_tensor *converted =
      amount->type == place->view.type ? nullptr : wa_nn_cast(pass, amount, place->view.type);
  wa_tensor *fresh = nullptr;
  if (is_whole(place) && !wa__is_sole(pass, account->gradient))
    fresh = wa_nn_empty(pass, place->view.type, WA_DIMS(account->count));
  else
    unshare(pass, account);
  if (!wa__pass_ok(pass))
    return;
  wa_tensor before = part_of(place, account->gradient);
  wa_tensor after = fresh ? part_of(place, fresh) : before;
  wa_tensor more = converted ? *converted : *amount;
  if (is_whole(place) && is_laid_out_as(&more, &before)) { // Whatever the order of their axes.
    before.dims = after.dims = more.dims = WA_DIMS(account->count);
    before.strides[0] = after.strides[0] = more.strides[0] = 1;
  }
  wa__combine(pass, WA_ADD, &after, &before, &more);
  if (fresh)
    set_gradient(pass, account, fresh);
  wa_pass_discard(pass, converted);
}

/// Adds `amount`, which stays the caller's, to the place's gradient.
static void pay(wa_pass *pass, const struct place *place, wa_tensor *amount) {
  if (wa__pass_ok(pass))
    (place->account->gradient ? pay_more : pay_first)(pass, place, amount);
}

/// Takes the gradient of the node's result out of its account, which has one.
static wa_tensor *withdraw(wa_pass *pass, const struct node *node) {
  const struct place *place = &node->result;
  struct account *account = place->account;
  wa_tensor *amount = view_part(pass, place, account->gradient);
  if (is_whole(place) || node->opens_account) {
    set_gradient(pass, account, nullptr);
  } else if (amount && unshare(pass, account)) { // Which copies, since `amount` refers to it.
    wa_tensor part = part_of(place, account->gradient);
    wa__fill(pass, &part, 0);
  }
  return amount;
}

// Recording.

wa_tensor *wa_nn_variable(wa_pass *pass, wa_tensor *x) {
  if (!wa__check_real(pass, __func__, x))
    return nullptr;
  wa_tensor *variable = wa_nn_empty(pass, x->type, x->dims);
  if (variable) {
    wa__copy(pass, variable, x);
    storage_of(variable)->is_variable = true;
  }
  return variable;
}

bool wa_pass_track(wa_pass *pass, bool tracks) {
  if (!pass)
    return false;
  if (tracks && pass->tape && pass->tape->current)
    wa__pass_fail(pass, -ENOTSUP, "%s: the backward of %s cannot be tracked", __func__,
                  pass->tape->current->name);
  bool before = pass->tracks;
  pass->tracks = tracks;
  return before;
}

bool wa__begin_write(wa_pass *pass, const char *who, wa_tensor *to) {
  if (wa__is_tracking(pass) && wa__is_variable(to))
    wa__refuse(pass, "%s: %s is a variable, which a tracked step cannot write over", who,
               WA__DESCRIBE(to));
  else if (wa__pass_ok(pass) && pass->tape && storage_of(to)->keeper == pass->tape->serial)
    wa__refuse(pass, "%s: %s cannot be written over, since a backward needs its values", who,
               WA__DESCRIBE(to));
  if (wa__pass_ok(pass) && !pass->tracks && !wa__is_variable(to) && find_account(pass, to) &&
      !pass->tape->current) {
    pass->tracks = true;
    wa_nn_record(pass, to, &(wa_operation){.name = who});
    pass->tracks = false;
  }
  return wa__pass_ok(pass);
}

static bool check_operation(wa_pass *pass, const wa_tensor *y, const wa_operation *operation) {
  const char *name = operation->name;
  if (!wa__check_real(pass, name, y))
    return false;
  if (wa__is_variable(y))
    wa__refuse(pass, "%s: the result, %s, is a variable", name, WA__DESCRIBE(y));
  if (operation->context_bytes > (operation->context ? (size_t)1 << 20 : 0))
    wa__refuse(pass, "%s: the context is NULL, or has more than 2^20 bytes", name);
  for (int i = 0; i < WA_MAX_OPERANDS; i++) {
    if (operation->inputs[i])
      wa__check(pass, name, operation->inputs[i]);
    if (operation->saved[i])
      wa__check(pass, name, operation->saved[i]);
    // Parts of one tensor may be made from each other, as in a concatenation.
    if (operation->inputs[i] && storage_of(operation->inputs[i]) == storage_of(y) &&
        wa__elements(&y->dims) && operation->inputs[i]->data == y->data)
      wa__refuse(pass, "%s: the result is a view of input %d; copy it with wa_nn_cast()", name, i);
  }
  return wa__pass_ok(pass);
}

wa_tensor *wa_nn_record(wa_pass *pass, wa_tensor *y, const wa_operation *operation) {
  if (!operation || !operation->name)
    wa__refuse(pass, "%s: the operation is NULL, or has no name", __func__);
  if (!operation || !wa__check(pass, operation->name, y))
    return nullptr;
  // Even a constant stops the gradient of what it is written over.
  bool wanted[WA_MAX_OPERANDS], matters = wa__is_tracked(pass, y), reads_spent = false;
  for (int i = 0; i < WA_MAX_OPERANDS; i++) {
    bool is_tracked = wa__is_tracked(pass, operation->inputs[i]);
    wanted[i] = is_tracked && is_on_tape(pass, operation->inputs[i]);
    reads_spent |= is_tracked && !wanted[i];
    matters |= is_tracked;
  }
  if (!matters)
    return y;
  if (!check_operation(pass, y, operation))
    return nullptr;
  bool opens_account = !is_on_tape(pass, y);
  struct place result = place_of(pass, y);
  struct node *node = result.account ? calloc(1, sizeof *node + operation->context_bytes) : nullptr;
  if (!result.account || !wa__pass_list(pass, &pass->tape->nodes, node)) {
    free(node);
    return nullptr;
  }
  node->name = operation->name;
  node->backward = operation->backward;
  node->result = result;
  node->opens_account = opens_account;
  node->reads_spent = reads_spent;
  node->allows_tf32 = pass->allows_tf32;
  if (operation->context_bytes)
    memcpy(node->context, operation->context, operation->context_bytes);
  for (int i = 0; i < WA_MAX_OPERANDS; i++) {
    wa_tensor *saved = operation->saved[i];
    if (wanted[i])
      node->inputs[i] = place_of(pass, operation->inputs[i]);
    if (saved) {
      node->saved[i] = wa__view(pass, saved, saved);
      storage_of(saved)->keeper = pass->tape->serial;
    }
  }
  return wa__pass_ok(pass) ? y : nullptr;
}

// Going back.

wa_tensor *wa__take_earlier(wa_pass *pass, wa_backward *step, int input) {
  const struct place *place = &pass->tape->current->inputs[input];
  if (!step->wanted[input] || !place->account->gradient || !is_whole(place))
    return nullptr;
  wa_tensor *earlier = view_part(pass, place, place->account->gradient);
  set_gradient(pass, place->account, nullptr);
  return earlier;
}

static bool check_gradient(wa_pass *pass, const struct node *node, int input,
                           const wa_tensor *gradient) {
  const wa_tensor *model = &node->inputs[input].view;
  if (!gradient)
    wa__refuse(pass, "%s: its backward gave no gradient for input %d", node->name, input);
  else if (wa__check_real(pass, node->name, gradient) &&
           !wa__same_dims(&gradient->dims, &model->dims))
    wa__refuse(pass, "%s: its backward gave %s for input %d, which is %s", node->name,
               WA__DESCRIBE(gradient), input, WA__DESCRIBE(model));
  return wa__pass_ok(pass);
}

static void differentiate(wa_pass *pass, const struct node *node) {
  wa_tensor *gradient = withdraw(pass, node);
  wa_backward step = {.gradient = gradient, .context = node->context};
  bool is_wanted = false;
  for (int i = 0; i < WA_MAX_OPERANDS; i++) {
    step.saved[i] = node->saved[i];
    is_wanted |= step.wanted[i] = node->inputs[i].account;
  }
  if (node->reads_spent)
    wa__refuse(pass,
               "wa_nn_backward: %s was given a tensor whose tape an earlier call has used up; make "
               "that again, or copy it while the pass is not tracking",
               node->name);
  if (gradient)
    storage_of(gradient)->keeper = pass->tape->serial;
  if (is_wanted && !node->backward)
    wa__pass_fail(pass, -ENOTSUP, "wa_nn_backward: %s, which gave %s, has no gradient", node->name,
                  WA__DESCRIBE(&node->result.view));
  size_t first = pass->tensors.count;
  pass->allows_tf32 = node->allows_tf32;
  if (is_wanted && node->backward && wa__pass_ok(pass))
    node->backward(pass, &step);
  size_t end = pass->tensors.count;
  for (int i = 0; i < WA_MAX_OPERANDS; i++)
    if (node->inputs[i].account && check_gradient(pass, node, i, step.gradients[i]))
      pay(pass, &node->inputs[i], step.gradients[i]);
  wa__pass_discard_among(pass, first, end, nullptr);
  wa_pass_discard(pass, gradient);
  for (int i = 0; i < WA_MAX_OPERANDS; i++)
    settle(pass, node->inputs[i].account);
}

static void go_back(wa_pass *pass) {
  struct wa__tape *tape = pass->tape;
  bool allows_tf32 = pass->allows_tf32;
  while (tape->nodes.count) {
    struct node *node = tape->nodes.items[--tape->nodes.count];
    tape->current = node;
    if (wa__pass_ok(pass) && node->result.account->gradient)
      differentiate(pass, node);
    tape->current = nullptr;
    for (int i = 0; i < WA_MAX_OPERANDS; i++)
      wa_pass_discard(pass, node->saved[i]);
    if (node->opens_account)
      set_gradient(pass, node->result.account, nullptr);
    free(node);
  }
  tape->serial = ++tapes;
  pass->allows_tf32 = allows_tf32;
}

void wa_nn_backward(wa_pass *pass, wa_tensor *y, wa_tensor *gradient) {
  wa_pass_track(pass, false);
  if (!wa__check_real(pass, __func__, y) || (gradient && !wa__check_real(pass, __func__, gradient)))
    return;
  if (pass->tape && pass->tape->current)
    wa__pass_fail(pass, -ENOTSUP, "%s: it was called in the backward of %s", __func__,
                  pass->tape->current->name);
  else if (!is_on_tape(pass, y))
    wa__refuse(pass, "%s: %s is not tracked: no step on the tape leads to it from a variable",
               __func__, WA__DESCRIBE(y));
  else if (gradient ? !wa__same_dims(&gradient->dims, &y->dims) : wa__elements(&y->dims) != 1)
    wa__refuse(pass, "%s: %s needs a gradient of its sizes", __func__, WA__DESCRIBE(y));
  if (!wa__pass_ok(pass))
    return;
  wa_tensor *one = gradient ? nullptr : wa_nn_full(pass, y->type, y->dims, 1);
  struct place place = place_of(pass, y);
  if (place.account && (gradient || one)) {
    pay(pass, &place, gradient ? gradient : one);
    wa_pass_discard(pass, one);
    settle(pass, place.account);
    go_back(pass);
  }
}

void wa__discard_unsaved(wa_pass *pass, const wa_tensor *kept) {
  // Nodes and their saved tensors were made in the same order.
  size_t first = 0;
  for (size_t i = 0; wa__pass_ok(pass) && pass->tape && i < pass->tape->nodes.count; i++) {
    const struct node *node = pass->tape->nodes.items[i];
    for (int k = 0; k < WA_MAX_OPERANDS; k++) {
      size_t slot = node->saved[k] ? ((struct wa__tensor *)node->saved[k])->slot : 0;
      wa__pass_discard_among(pass, first, slot, kept);
      first = node->saved[k] ? slot + 1 : first;
    }
  }
  wa__pass_discard_among(pass, first, pass->tensors.count, kept);
}

bool wa__has_gradient(const wa_pass *pass, const wa_tensor *variable) {
  const struct account *account = find_account(pass, variable);
  return account && account->gradient;
}

wa_tensor *wa_nn_gradient(wa_pass *pass, wa_tensor *variable) {
  if (!wa__check(pass, __func__, variable))
    return nullptr;
  if (!wa__is_variable(variable))
    return wa__refuse(pass, "%s: %s is not a variable", __func__, WA__DESCRIBE(variable));
  if (!wa__has_gradient(pass, variable))
    return wa__refuse(pass, "%s: no gradient has reached %s", __func__, WA__DESCRIBE(variable));
  struct place place = place_of(pass, variable);
  return place.account ? view_part(pass, &place, place.account->gradient) : nullptr;
}
