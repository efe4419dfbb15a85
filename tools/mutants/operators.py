"""The ways in which a line is broken. All but the last two are cosmic-ray's.

cosmic-ray swaps each operator for every other, such as `-` for `<<`. Nearly all of those raise at once, and would
flatter the score. So each operator here becomes only the one that a slip would put in its place.
"""

import parso
from cosmic_ray.ast import ast_nodes
from cosmic_ray.operators import binary_operator_replacement as arithmetic
from cosmic_ray.operators import boolean_replacer as logic
from cosmic_ray.operators import break_continue, number_replacer, zero_iteration_for_loop
from cosmic_ray.operators import comparison_operator_replacement as comparisons
from cosmic_ray.operators import unary_operator_replacement as signs
from cosmic_ray.operators.operator import Operator

_COMPARISONS = ("Eq_NotEq", "NotEq_Eq", "Lt_LtE", "LtE_Lt", "Gt_GtE", "GtE_Gt", "Is_IsNot", "IsNot_Is")
_ARITHMETIC = ("Add_Sub", "Sub_Add", "Mul_FloorDiv", "FloorDiv_Mul", "Div_Mul", "Mod_FloorDiv", "Pow_Mul")
_BITS = ("BitAnd_BitOr", "BitOr_BitAnd")


class _OwnOperator(Operator):
    @classmethod
    def examples(cls):
        return ()

    def mutation_positions(self, node):
        if self.fits(node):
            yield node.start_pos, node.end_pos


class SwapMembership(_OwnOperator):
    """`in` becomes `not in`, and the reverse."""

    def fits(self, node):
        return node.type == "comparison" and node.children[1].get_code().split()[-1] == "in"

    def mutate(self, node, index):
        node.children[1] = parso.parse(" in" if node.children[1].type == "comp_op" else " not in")
        return node


class DeleteStatement(_OwnOperator):
    """A statement in a function becomes `pass`, unless all that would follow is a missing name or a missing result."""

    def fits(self, node):
        if node.parent is None or node.parent.type != "simple_stmt" or not node.search_ancestor("funcdef"):
            return False
        if node.type == "expr_stmt":
            return node.children[1].type != "annassign" and not _binds_a_new_name(node)
        if node.type == "return_stmt" or node == "return":
            return node.parent.parent.parent.type == "if_stmt"
        return node.type in ("atom_expr", "del_stmt", "raise_stmt") or node in ("raise", "break", "continue")

    def mutate(self, node, index):
        return parso.parse(f"{node.get_first_leaf().prefix}pass")


def _binds_a_new_name(assignment):
    function = assignment.search_ancestor("funcdef")
    known = {n.value for n in ast_nodes(function) if n.type == "name" and n.start_pos < assignment.start_pos}
    return any(name.value not in known and name.parent.type != "trailer" for name in assignment.get_defined_names())


OPERATORS = (
    *(getattr(comparisons, f"ReplaceComparisonOperator_{swap}")() for swap in _COMPARISONS),
    *(getattr(arithmetic, f"ReplaceBinaryOperator_{swap}")() for swap in (*_ARITHMETIC, *_BITS)),
    *(getattr(signs, f"ReplaceUnaryOperator_Delete_{sign}")() for sign in ("Not", "USub", "Invert")),
    logic.ReplaceTrueWithFalse(),
    logic.ReplaceFalseWithTrue(),
    logic.ReplaceAndWithOr(),
    logic.ReplaceOrWithAnd(),
    logic.AddNot(),
    number_replacer.NumberReplacer(),
    break_continue.ReplaceBreakWithContinue(),
    break_continue.ReplaceContinueWithBreak(),
    zero_iteration_for_loop.ZeroIterationForLoop(),
    SwapMembership(),
    DeleteStatement(),
)
