-- | Counts the ways to place n queens on an n by n board so that none attacks another.
module Main (main) where

import Text.Printf (printf)

placements :: Int -> [[Int]]
placements n = iterate extend [[]] !! n
  where
    extend boards = [column : board | board <- boards, column <- [1 .. n], safe column board]
    safe column board = and [c /= column && abs (c - column) /= rows | (rows, c) <- zip [1 ..] board]

main :: IO ()
main = mapM_ (\n -> printf "%2d queens: %d\n" n (length (placements n))) [4 .. 10 :: Int]
