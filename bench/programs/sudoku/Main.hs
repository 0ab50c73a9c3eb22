-- Higher-order list functions and backtracking: counting the completions of a sudoku with few clues.
module Main (main) where

import Data.Char (digitToInt)
import Data.List (delete, minimumBy)
import Data.Ord (comparing)

-- | The open cells, each with the digits that it may still take.
type Board = [(Int, [Int])]

clash :: Int -> Int -> Bool
clash a b = any (\unit -> unit a == unit b) [(`quot` 9), (`rem` 9), \cell -> cell `quot` 27 * 3 + cell `rem` 9 `quot` 3]

place :: (Int, Int) -> Board -> Board
place (cell, digit) board =
  [(other, if clash cell other then delete digit digits else digits) | (other, digits) <- board, other /= cell]

solutions :: Board -> [[(Int, Int)]]
solutions [] = [[]]
solutions board = [(cell, digit) : rest | digit <- digits, rest <- solutions (place (cell, digit) board)]
  where
    (cell, digits) = minimumBy (comparing (length . snd)) board

clues :: String
clues = "..3.2.6..9..3.5..1..18.64....81.29..7.......8"

main :: IO ()
main = print (sum [cell * digit | solution <- take 150000 (solutions board), (cell, digit) <- solution])
  where
    board = foldr place [(cell, [1 .. 9]) | cell <- [0 .. 80]] given
    given = [(cell, digitToInt c) | (cell, c) <- zip [0 ..] clues, c /= '.']
