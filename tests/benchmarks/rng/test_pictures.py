import io
import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import judgekit
from judgekit.benchmarks.rng.episodes import Episode, Setting
from judgekit.benchmarks.rng.maze import observations as maze_views
from judgekit.benchmarks.rng.maze.environment import (
    EAST,
    SOUTH,
    STEPS,
    WEST,
    MazeEnvironment,
    MazeGrid,
    Pose,
)
from judgekit.benchmarks.rng.maze.raycasting import GOAL_COLOUR
from judgekit.benchmarks.rng.options import THEMES, WALL_STYLES, MazeOptions
from judgekit.benchmarks.rng.pairs.environment import Board
from judgekit.benchmarks.rng.pairs.faces import face_count
from judgekit.benchmarks.rng.pairs.observations import BoardRenderer
from tests.benchmarks.rng.readers import picture_reader, tiles

COUNTS = dict(zip(THEMES, [99, 95, 100, 100, 100, 54, 80, 80, 80, 80], strict=False))
FIRST = MazeEnvironment(Episode(Setting("5x5", "text", "full"), 0), MazeOptions()).states[0]


def opened(data):
    return Image.open(io.BytesIO(data))


def frame(maze, pose, view="3d-plain", **options):
    painter = maze_views.MazeRenderer(maze, view, 80)
    return np.asarray(painter.canvas(replace(FIRST, pose=pose), **options), int)


@pytest.mark.parametrize(("theme", "size"), [("noise", (708, 708)), ("ascii", (773, 564))])
def test_a_board_has_the_authors_dimensions(theme, size):
    board = Board(10, 10, 0)

    assert opened(BoardRenderer(board, theme, 0).draw(board.faces)).size == size


@pytest.mark.parametrize(("theme", "count"), COUNTS.items())
def test_at_512_pixels_every_card_is_far_more_like_its_twin_than_any_other(theme, count):
    board = Board(14, 16, 0, faces=count)  # Larger than the paper's largest, with every face.

    image = opened(BoardRenderer(board, theme, 0, 512).draw(board.faces))

    assert image.width == 512
    cards = tiles(image, 14, 16).reshape(224, -1)
    distances = np.array([np.linalg.norm(cards - card, axis=1) for card in cards])
    twins = np.equal.outer(board.faces, board.faces)
    furthest_twin = np.where(twins, distances, 0).max(axis=1)
    nearest_other = np.where(twins, np.inf, distances).min(axis=1)
    assert face_count(theme) == len(set(board.faces)) == count
    assert (nearest_other > 1.5 * furthest_twin).all()


@pytest.mark.parametrize("theme", ["noise", "poker"])
def test_a_board_can_be_cleared_optimally_from_the_pictures(theme):
    result = judgekit.bench(
        "rng-pairs", model=picture_reader(4, 4), size="4x4", seeds=0, theme=theme
    )

    assert result.metrics["responses_per_pair"].value == 24 / 8


def cast_one_ray(maze, pose, column):
    """A textbook grid walk: the distance to the wall, and whether it is met going east or west."""
    slope = math.tan(math.radians(33)) * ((2 * column + 1) / 640 - 1)
    way = np.add(STEPS[pose.heading], np.multiply(slope, STEPS[(pose.heading + 1) % 4]))
    free = {
        (2 * row + 1 + down, 2 * col + 1 + across)
        for (row, col), exits in maze.exits.items()
        for down, across in [(0, 0), *(STEPS[side] for side in exits)]
    }
    square, reach = [2 * pose.cell[0] + 1, 2 * pose.cell[1] + 1], 0.5 / abs(way)
    while True:
        axis = int(reach.argmin())
        square[axis] += int(np.sign(way[axis]))
        if tuple(square) not in free:
            return reach[axis], axis == 1
        reach[axis] += 1 / abs(way[axis])


def test_the_ray_caster_agrees_with_a_walk_of_each_ray():
    maze, rng, checked = MazeGrid(9, 3, "v5"), np.random.default_rng(0), 0
    for row, col, heading in rng.integers([6, 6, 4], size=(25, 3)).tolist():
        pixels = frame(maze, pose := Pose((row, col), heading))[:360]
        for column in range(3, 640, 31):
            distance, east_west = cast_one_ray(maze, pose, column)
            if distance < 6:
                colour = (160, 165, 200) if east_west else (110, 115, 150)
                lit = np.multiply(colour, 1 - distance / 8)
                height = (abs(pixels[:, column] - lit).max(axis=1) <= 1).sum()
                assert height == pytest.approx(min(360, 360 / distance), abs=1.5)
                checked += 1
    assert checked > 400


@pytest.mark.parametrize("view", [*(f"3d-{style}" for style in WALL_STYLES), "2d", "2d-cone"])
def test_the_goal_is_drawn_when_in_sight_and_not_through_a_wall(view):
    maze = MazeGrid(5, 0)  # Its goal opens to the west, and has a wall to the north.

    def orange(pose):
        return (frame(maze, pose, view) == GOAL_COLOUR).all(axis=2).sum()

    assert orange(Pose((4, 3), EAST)) > 1000
    assert orange(Pose((3, 4), SOUTH)) == 0
    assert view.startswith("2d") or orange(Pose((4, 3), WEST)) == 0


def test_wall_styles_differ_and_a_wall_keeps_its_colours():
    maze = MazeGrid(5, 0)

    frames = [frame(maze, FIRST.pose, f"3d-{style}") for style in WALL_STYLES]

    assert [len(np.unique(f[145:215, 320], axis=0)) for f in frames] == [1, 2, 1, 6]
    far, near = (frame(maze, Pose((0, c), EAST), "3d-color_tag")[180, 320] for c in (0, 1))
    assert far / far.sum() == pytest.approx(near / near.sum(), abs=0.01)
    assert len({f.tobytes() for f in frames}) == 4


def test_the_minimap_shows_only_the_visited_cells_and_their_neighbours():
    minimap = frame(MazeGrid(5, 0), FIRST.pose, minimap=True)[8:148, 492:632]

    rows, columns = np.nonzero(minimap[2:-2, 2:-2].any(axis=2))
    assert (round(rows.max() / 26.4), round(columns.max() / 26.4)) == (1, 2)


def test_the_local_patch_gives_away_nothing_of_the_neighbours_walls():
    mazes = [maze for seed in range(12) if (maze := MazeGrid(5, seed)).exits[0, 0] == {EAST}]

    assert len({frozenset(maze.exits[0, 1]) for maze in mazes}) > 1
    assert len({frame(maze, FIRST.pose, "2d").tobytes() for maze in mazes}) == 1
